package api

import (
	"encoding/base64"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/server/owner"
	"hpad/internal/testutil/testcert"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statusWith(server Server, route, authorization string) int {
	method, path, _ := strings.Cut(strings.NewReplacer("{namespace}", "default", "{name}", "web").Replace(route), " ")
	request := localRequest(method, path, "")
	request.Host = "agent.example" // with a token, any name will do
	request.Header.Set("Authorization", authorization)
	return send(server, request).Code
}

func TestAllButHealthNeedsTheToken(t *testing.T) {
	server, agent := newServer(t)
	server.access.Token, server.owner = "s3cret", owner.Grant{}
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	routes := append(slices.Collect(maps.Keys(server.routes())), "GET /", "GET /assets/main.js")
	for _, wrong := range []string{"", "Bearer ", "Bearer s3cre", "Bearer s3crets", "s3cret", basic("s3cret:")} {
		for _, route := range routes {
			open := route == "GET /healthz" || route == "GET /readyz"
			if got := statusWith(server, route, wrong); (got != http.StatusUnauthorized) != open || agent.pauses > 0 {
				t.Errorf("%s with %q: got %d, and %d pauses", route, wrong, got, agent.pauses)
			}
		}
	}
	for _, right := range []string{"Bearer s3cret", "bearer s3cret", basic(":s3cret"), basic("anyone:s3cret")} {
		for _, route := range routes {
			if got := statusWith(server, route, right); got >= http.StatusMultipleChoices && route != "GET /readyz" {
				t.Errorf("%s with %q: got %d", route, right, got)
			}
		}
	}
	if got := send(server, localRequest(http.MethodGet, "/", "")).Header().Get("WWW-Authenticate"); !strings.HasPrefix(got, "Basic ") {
		t.Errorf("a browser does not prompt for %q", got)
	}
}

func TestTheTokenFileIsFollowed(t *testing.T) {
	server, _ := newServer(t)
	server.access.TokenFile = filepath.Join(t.TempDir(), "token")
	for _, c := range []struct {
		content, sent string
		want          int
	}{
		{"old\n", "old", http.StatusOK},
		{"new\n", "old", http.StatusUnauthorized},
		{"new\n", "new", http.StatusOK},
		{"\n", "", http.StatusServiceUnavailable},
	} {
		must(t, os.WriteFile(server.access.TokenFile, []byte(c.content), 0o600))
		if got := statusWith(server, "GET /metrics", "Bearer "+c.sent); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func listen(t *testing.T, access Access) (address string) {
	t.Helper()
	routes, _ := newServer(t)
	return listenWith(t, access, routes)
}

func listenWith(t *testing.T, access Access, routes Server) (address string) {
	t.Helper()
	routes.owner = owner.Grant{}
	server, err := access.Listen("127.0.0.1:0", routes, hclog.NewNullLogger())
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server.Addr
}

func TestARenewedCertificateIsServedOnceBothFilesAre(t *testing.T) {
	oldCA, newCA := testcert.NewCA(t), testcert.NewCA(t)
	served, renewed := oldCA.Issue(t), newCA.Issue(t)
	own := TLS{Cert: served.Cert, Key: served.Key}
	address := listen(t, Access{TLS: own})
	expect := func(when string, caller TLS, want bool) {
		t.Helper()
		response, err := (&http.Client{Transport: caller.Transport()}).Get("https://" + address + "/healthz")
		if err == nil {
			defer response.Body.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: got %v", when, err)
		}
	}
	expect("with the same certificate", own, true)
	expect("with another authority", TLS{CACert: newCA.Cert}, false)
	must(t, os.Rename(renewed.Cert, served.Cert))
	expect("halfway", TLS{CACert: oldCA.Cert}, true)
	must(t, os.Rename(renewed.Key, served.Key))
	expect("renewed", TLS{CACert: newCA.Cert}, true)
}

func TestAnUnusableCredentialStopsTheStart(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, access := range map[string]Access{
		"cannot read the token file":      {TokenFile: missing},
		"read_token: cannot read":         {ReadTokenFile: missing},
		"the same as token":               {Token: "s3cret", ReadToken: "s3cret\n"},
		"cannot use tls.cert and tls.key": {TLS: TLS{Cert: missing, Key: missing}},
	} {
		if _, err := access.Listen("127.0.0.1:0", Server{}, hclog.NewNullLogger()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
