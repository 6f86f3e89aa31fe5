package api

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/secret"
	"hpad/internal/server/owner"
	"hpad/internal/status"
)

func TestTheCallerIsWhatTheAgentCanVouchFor(t *testing.T) {
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	tokens, open := Access{Token: "full"}, Access{AllowAnonymous: true}
	for _, c := range []struct {
		access                     Access
		authorization, claim, want string
	}{
		{Access{}, "Bearer OWNERS", "ops", "the user ops"},
		{Access{}, "Bearer OWNERS", "root", "the user ops (unverified name: root)"},
		{Access{}, "Bearer ROOTS", "zo%C3%AB", "the user root (unverified name: zoë)"},
		{tokens, "Bearer full", "", "the agent's token from 192.0.2.7"},
		{tokens, "Bearer full", "me) and the user root (x", "the agent's token from 192.0.2.7"},
		{tokens, "Bearer full", strings.Repeat("a", 65), "the agent's token from 192.0.2.7"},
		{tokens, basic("alice:full"), "", "the agent's token from 192.0.2.7 (unverified name: alice)"},
		{tokens, basic("full:full"), "", "the agent's token from 192.0.2.7"},
		{tokens, "Bearer " + shopToken, "", "a team's token from 192.0.2.7"},
		{open, "", "alice", "an anonymous caller from 192.0.2.7 (unverified name: alice)"},
	} {
		// A standby must make no difference, and nor must a caller who poses as one.
		for _, throughStandby := range []bool{false, true} {
			leader, agent, _ := newCluster(t)
			leader.Leader = &Leader{Key: func() string { return "KEY" }}
			server := leader
			if throughStandby {
				server, _ = standbyOf(t, new("http://"+listenWith(t, c.access, leader)))
				server.Issuer = leader.Issuer
			}
			server.access, server.owner, server.root = c.access, testOwner, owner.Grant{Token: "ROOTS", User: "root"}
			for _, order := range []string{"pause", "resume"} {
				request := localRequest(http.MethodPost, "/v1/policies/shop/web/"+order, "")
				request.RemoteAddr = "192.0.2.7:1234"
				request.Header = http.Header{"Authorization": {c.authorization}, claimHeader: {c.claim}, callerHeader: {"someone+else"}, keyHeader: {"guess"}}
				send(server, request)
			}
			if want := "shop/web by " + c.want; fmt.Sprint(agent.orders) != fmt.Sprint([]string{want, want}) {
				t.Errorf("%+v, through a standby %t: got %q", c, throughStandby, agent.orders)
			}
		}
	}
}

func TestARequestCannotNameItsOwnCaller(t *testing.T) {
	server, _, _ := newCluster(t)
	expectReply(t, sendWith(server, "full", "POST /v1/policies/shop/web/pause", `{"by": "root"}`), http.StatusBadRequest, "unknown field")
}

func TestAClientSendsItsNomadTokenOnlyWhenThatIsAskedForAndNeeded(t *testing.T) {
	issued := IssuedToken{Issuer: "Nomad", Variable: "NOMAD_TOKEN", Value: shopToken, AgentIsNamed: true}
	pause := func(client Client) error {
		return client.Pause(t.Context(), manifest.Key{Namespace: "shop", Name: "web"}, status.PauseRequest{})
	}
	server, _, issuer := newCluster(t)
	guarded := listenWith(t, Access{Token: "full"}, server)
	must(t, pause(Client{Address: listenWith(t, Access{}, server), Issued: issued}))
	must(t, pause(Client{Address: guarded, Issued: issued, Token: secret.Token{Value: "full"}}))
	if issuer.calls() > 0 {
		t.Errorf("it was sent by the owner, or beside the agent's token")
	}
	must(t, pause(Client{Address: guarded, Issued: issued}))

	// The first server is not an agent, and the second asks for the token and then redirects to the first.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("another server got %q", got)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set(issuerHeader, "Nomad")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer moved.Close()
	for address, want := range map[string]string{other.URL: "needs its token", moved.URL: "307"} {
		if err := pause(Client{Address: address, Issued: issued}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANomadTokenGoesNowhereLessSafeThanNomad(t *testing.T) {
	for _, c := range []struct {
		nomad, agent string
		isNamed      bool
		refusal      string
	}{
		{"", "http://127.0.0.1:8642", false, ""},
		{"unix:///run/api.sock", "http://127.0.0.1:8642", false, ""},
		{"https://nomad.example", "http://127.0.0.1:8642", false, "an agent that you name"},
		{"nomad.example:4646", "http://127.0.0.1:8642", false, "an agent that you name"},
		{"https://nomad.example", "http://localhost:8642", true, ""},
		{"https://nomad.example", "https://hpad.example", true, ""},
		{"http://nomad.example", "http://hpad.example", true, ""},
		{"https://nomad.example", "http://hpad.example", true, "in the clear"},
		{"http://127.0.0.1:4646", "http://hpad.example", true, "in the clear"},
	} {
		agent, err := url.Parse(c.agent)
		must(t, err)
		err = IssuedToken{Backend: c.nomad, AgentIsNamed: c.isNamed}.checkDestination(agent)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
