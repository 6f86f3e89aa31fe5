package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/swarm"

	"hpad/internal/text"
)

func TestAnEnginesLongTextIsCut(t *testing.T) {
	long := strings.Repeat("x", 50_000) + " the cause"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/_ping":
		case "/info":
			fmt.Fprintf(w, `{"MemTotal": 1, "Swarm": {"Error": %q}}`, long)
		case "/tasks":
			const at = "2026-01-01T00:00:00Z"
			fmt.Fprintf(w, `[{"ID": "t", "CreatedAt": %q, "Spec": {}, "DesiredState": "running", "Status": {"State": "failed", "Timestamp": %[1]q, "Err": %q}}]`, at, long)
		default:
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, `{"message": %q}`, long)
		}
	}))
	defer server.Close()
	engine, err := newClient(endpoint{host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	info, _ := engine.Info(t.Context())
	tasks, err := engine.TaskList(t.Context(), swarm.TaskListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err = engine.ContainerInspect(t.Context(), "web"); !errdefs.IsNotFound(err) {
		t.Fatalf("got %.100v", err)
	}
	for name, got := range map[string]string{"a swarm's error": info.Swarm.Error, "a task's error": tasks[0].Status.Err, "a refusal": err.Error()} {
		if len(got) > text.MessageSize+100 || !strings.HasSuffix(got, "the cause") {
			t.Errorf("%s has %d bytes: %.100s", name, len(got), got)
		}
	}
}

func TestOnlyAnotherMachineIsElsewhere(t *testing.T) {
	for host, want := range map[string]bool{
		"unix:///run/docker.sock": false, "tcp://127.0.0.1:2375": false, "ssh://me@localhost": false, "ssh://[::1]:2222": false,
		"ssh://me@far.example/run/docker.sock": true, "tcp://192.0.2.1:2376": true,
	} {
		if got := (endpoint{host: host}).isRemote(); got != want {
			t.Errorf("%s: got %t", host, got)
		}
	}
}
