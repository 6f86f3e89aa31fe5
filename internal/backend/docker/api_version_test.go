package docker

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/versions"
)

// versionRange is what an engine speaks. The zero value is a proxy whose engine is down.
type versionRange struct{ oldest, newest string }

// versionedEngine refuses versions as Docker does. It answers a call with its version and its body, as a container's ID.
func versionedEngine(t *testing.T, speaks *atomic.Pointer[versionRange], onlyPingNamesIt bool) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := speaks.Load()
		if now.newest == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.URL.Path == "/_ping" || !onlyPingNamesIt {
			w.Header().Set("Api-Version", now.newest)
		}
		version, call, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v"), "/")
		var body struct{ Image string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		switch {
		case r.URL.Path == "/_ping":
		case versions.LessThan(version, now.oldest), versions.GreaterThan(version, now.newest):
			http.Error(w, "client version "+version+" is not supported", http.StatusBadRequest)
		case call == "exec/hook/start":
			w.WriteHeader(http.StatusSwitchingProtocols)
		default:
			fmt.Fprintf(w, `{"Id": "%s %s"}`, version, body.Image)
		}
	}))
	t.Cleanup(server.Close)
	engine, err := newClient(endpoint{host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func TestCallsFollowAnEngineThroughUpgradesAndDowngrades(t *testing.T) {
	for _, onlyPingNamesIt := range []bool{false, true} {
		var speaks atomic.Pointer[versionRange]
		speaks.Store(&versionRange{})
		engine := versionedEngine(t, &speaks, onlyPingNamesIt)
		create := func() (string, error) {
			created, err := engine.ContainerCreate(t.Context(), &container.Config{Image: "shop"}, nil, nil, nil, "")
			return created.ID, err
		}
		if _, err := create(); err == nil {
			t.Fatal("an engine that is down answered")
		}

		for _, step := range []struct {
			versionRange
			want string
		}{{versionRange{"1.12", "1.41"}, "1.41"}, {versionRange{"1.44", "1.52"}, "1.51"}, {versionRange{"1.24", "1.45"}, "1.45"}} {
			speaks.Store(&step.versionRange)
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() {
					if got, err := create(); got != step.want+" shop" {
						t.Errorf("on %v: got %q, %v", step.versionRange, got, err)
					}
				})
			}
			calls.Wait()
			attached, err := engine.ContainerExecAttach(t.Context(), "hook", container.ExecAttachOptions{})
			if err != nil {
				t.Fatalf("a hook on %v: %v", step.versionRange, err)
			}
			attached.Close()
		}

		speaks.Store(&versionRange{"1.12", "1.41"})
		messages, failed := engine.Events(t.Context(), events.ListOptions{})
		select {
		case <-messages:
		case err := <-failed:
			t.Errorf("the events after a downgrade: %v", err)
		}
	}
}

// A clone would otherwise lack the settings that only the newer version shows.
func TestAnUpgradeIsFollowedThoughTheOldVersionStillWorks(t *testing.T) {
	var speaks atomic.Pointer[versionRange]
	engine := versionedEngine(t, &speaks, false)
	for _, newest := range []string{"1.41", "1.45"} {
		speaks.Store(&versionRange{"1.24", newest})
		if _, err := engine.ServerVersion(t.Context()); err != nil || engine.ClientVersion() != newest {
			t.Errorf("got %s, %v, want %s", engine.ClientVersion(), err, newest)
		}
	}
}

func TestAVersionThatTheUserSetIsKept(t *testing.T) {
	t.Setenv("DOCKER_API_VERSION", "1.41")
	var speaks atomic.Pointer[versionRange]
	speaks.Store(&versionRange{"1.44", "1.52"})
	if _, err := versionedEngine(t, &speaks, false).ServerVersion(t.Context()); !strings.Contains(fmt.Sprint(err), "1.41 is not supported") {
		t.Errorf("got %v", err)
	}
}
