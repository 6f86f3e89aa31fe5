package docker

import (
	"fmt"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// This test makes no call, since these sockets may be real.
func TestWithNoEngineNamedTheUsualSocketsAreSearched(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sockets are Linux's")
	}
	for name, value := range map[string]string{"DOCKER_CONFIG": t.TempDir(), "DOCKER_HOST": "", "DOCKER_CONTEXT": "", "XDG_RUNTIME_DIR": "/own"} {
		t.Setenv(name, value)
	}
	to, err := Config{}.endpoint()
	if want := []string{"/var/run/docker.sock", "/own/docker.sock", "/own/podman/podman.sock", "/run/podman/podman.sock"}; !slices.Equal(to.sockets, want) {
		t.Errorf("got %q, %v, want %q", to.sockets, err, want)
	}
	// The name of the default state folder rests on this.
	if got := (Config{}).Engine(); got != "unix:///var/run/docker.sock" {
		t.Errorf("the engine is known as %q", got)
	}
}

func TestTheFirstSocketThatAcceptsIsKept(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	engine, err := newClient(endpoint{host: "unix://unused.sock", sockets: []string{"rootful.sock", "stale.sock", "podman.sock"}})
	if err != nil {
		t.Fatal(err)
	}
	listen := func(path string) (stop func()) {
		listener, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"Name": %q, "MemTotal": 1}`, path)
		})}
		server.SetKeepAlivesEnabled(false)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = listener.Close() })
		return func() { _ = listener.Close() }
	}
	expect := func(when, want string) {
		t.Helper()
		info, err := engine.Info(t.Context())
		got := info.Name
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", when, got, want)
		}
	}

	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: "stale.sock"})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	_ = stale.Close()
	expect("with no engine", "found no Docker or Podman engine at rootful.sock (no such socket), stale.sock (nothing listens), podman.sock (no such socket)")

	stop := listen("podman.sock")
	expect("once one has started", "podman.sock")
	if got := (&Backend{Client: engine}).AwaitSearch(t.Context()); got != "unix://podman.sock" {
		t.Errorf("the engine's address is %s", got)
	}
	listen("rootful.sock")
	expect("beside another", "podman.sock")
	stop()
	expect("while it restarts", "cannot connect to the engine at unix://podman.sock (no such socket)")
	listen("podman.sock")
	expect("after that", "podman.sock")
}
