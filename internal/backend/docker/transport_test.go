package docker

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/client"

	"hpad/internal/testutil/testcert"
)

func TestAnEndlessReplyIsRefusedAlsoOverTLS(t *testing.T) {
	ca, certs := testcert.NewCA(t), t.TempDir()
	pair := ca.Issue(t)
	served, err := tls.LoadX509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{"ca.pem": ca.Cert, "cert.pem": pair.Cert, "key.pem": pair.Key} {
		if err := os.Symlink(file, filepath.Join(certs, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv(client.EnvOverrideCertPath, certs)
	t.Setenv(client.EnvOverrideAPIVersion, "1.41")

	for verify, start := range map[string]func(*httptest.Server){"": (*httptest.Server).Start, "1": (*httptest.Server).StartTLS} {
		t.Setenv(client.EnvTLSVerify, verify)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 1<<20))
			}
		}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{served}, ClientAuth: tls.RequireAnyClientCert}
		start(server)
		defer server.Close()
		to, err := Config{Host: "tcp://" + server.Listener.Addr().String()}.endpoint()
		if err != nil {
			t.Fatal(err)
		}
		engine, err := newClient(to)
		if err == nil {
			_, err = engine.ContainerInspect(t.Context(), "web")
		}
		if !strings.Contains(fmt.Sprint(err), "larger than the limit of 32 MiB") {
			t.Errorf("with DOCKER_TLS_VERIFY=%s: got %v", verify, err)
		}
	}
}
