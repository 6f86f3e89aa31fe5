package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// standbyOf returns a standby that takes the agent at address for the leader.
func standbyOf(t *testing.T, address *string) (Server, *onePolicy) {
	t.Helper()
	server, agent := newServer(t)
	agent.standby, server.Leader = true, &Leader{Address: func() string { return *address }, Transport: http.DefaultTransport}
	return server, agent
}

func serveOnLoopback(t *testing.T, server Server) *httptest.Server {
	t.Helper()
	served := httptest.NewServer(server.Handler())
	t.Cleanup(served.Close)
	return served
}

func TestAStandbyPassesAPauseToTheLeader(t *testing.T) {
	leader, leading := newServer(t)
	standby, standing := standbyOf(t, &serveOnLoopback(t, leader).URL)
	reply := send(standby, localRequest(http.MethodPost, "/v1/policies/default/web/pause", "{}"))
	if reply.Code >= http.StatusBadRequest || leading.pauses != 1 || standing.pauses != 0 {
		t.Errorf("got %d %s, %d pauses on the leader and %d on the standby", reply.Code, reply.Body, leading.pauses, standing.pauses)
	}
}

func TestAStandbyWithNoLeaderSaysSo(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	var itself string
	confused, _ := standbyOf(t, &itself)
	itself = serveOnLoopback(t, confused).URL

	for address, want := range map[string]string{"": "no agent leads", gone.URL: "does not answer", itself: "no agent leads"} {
		standby, _ := standbyOf(t, &address)
		reply := send(standby, localRequest(http.MethodGet, "/v1/policies", ""))
		if reply.Code != http.StatusServiceUnavailable || !strings.Contains(reply.Body.String(), want) {
			t.Errorf("with the leader at %q: got %d %s, want 503 and %q", address, reply.Code, reply.Body, want)
		}
		if reply := send(standby, localRequest(http.MethodGet, "/healthz", "")); reply.Code != http.StatusOK {
			t.Errorf("with the leader at %q: its own health is %d", address, reply.Code)
		}
	}
}
