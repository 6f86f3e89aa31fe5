package api

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// standbyOf returns a standby that takes the agent at address for the leader.
func standbyOf(t *testing.T, address *string) (Server, *onePolicy) {
	t.Helper()
	server, agent := newServer(t)
	agent.standby, server.Leader = true, &Leader{Address: func() string { return *address }, Key: func() string { return "KEY" }, Transport: http.DefaultTransport}
	return server, agent
}

func TestAStandbyPassesOnOnlyTheRightsOfItsCaller(t *testing.T) {
	tokens := Access{Token: "full", ReadToken: "read"}
	for name, c := range map[string]struct {
		leader, standby Access
		// An empty token stands for the standby's owner token.
		token string
		want  int
	}{
		"the owner":                        {want: http.StatusNoContent},
		"the owner, with a read token set": {Access{ReadToken: "read"}, Access{ReadToken: "read"}, "", http.StatusNoContent},
		"another user":                     {token: "guess", want: http.StatusForbidden},
		"anyone, at an open standby":       {Access{}, Access{AllowAnonymous: true}, "guess", http.StatusForbidden},
		"the owner of only the standby":    {tokens, Access{}, "", http.StatusUnauthorized},
		"the token":                        {tokens, tokens, "full", http.StatusNoContent},
		"the read-only token":              {tokens, tokens, "read", http.StatusForbidden},
		"a token that the leader limits":   {tokens, Access{Token: "read"}, "read", http.StatusForbidden},
	} {
		leader, leading := newServer(t)
		standby, standing := standbyOf(t, new("http://"+listenWith(t, c.leader, leader)))
		standby.access = c.standby
		request := localRequest(http.MethodPost, "/v1/policies/default/web/pause", "{}")
		request.Header.Set("Authorization", "Bearer "+cmp.Or(c.token, testOwner.Token))
		reply := send(standby, request)
		if reply.Code != c.want || (leading.pauses == 1) != (c.want == http.StatusNoContent) || standing.pauses != 0 {
			t.Errorf("%s: got %d %s, %d pauses on the leader and %d on the standby", name, reply.Code, reply.Body, leading.pauses, standing.pauses)
		}
	}
}

func TestAStandbyWithNoLeaderSaysSo(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	var itself string
	confused, _ := standbyOf(t, &itself)
	itself = "http://" + listenWith(t, Access{}, confused)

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
