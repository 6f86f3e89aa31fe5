package docker

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/swarm"
)

// The end-to-end tests have no engine that is newer than the client.
func TestAScaleKeepsWhatOnlyANewerEngineKnows(t *testing.T) {
	const spec = `{"Labels":{%s},"Mode":{"Replicated":{"Replicas":%d}},"TaskTemplate":{"Unheard":{"Of":9007199254740993}}}`
	for name, c := range map[string]struct {
		labels        map[string]string
		before, after string
	}{
		"alone":      {},
		"in a stack": {map[string]string{StackLabel: "shop"}, `"com.docker.stack.namespace":"shop"`, `"com.docker.stack.namespace":"shop","hpad.scaled":"true"`},
	} {
		t.Run(name, func(t *testing.T) {
			updates := make(chan string, 1)
			routes := http.NewServeMux()
			routes.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.99") })
			routes.HandleFunc("GET /v1.99/services/id", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"Version":{"Index":8},"Spec":`+spec+`}`, c.before, 1)
			})
			routes.HandleFunc("POST /v1.99/services/id/update", func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				updates <- r.FormValue("version") + " " + string(body)
			})
			server := httptest.NewServer(routes)
			t.Cleanup(server.Close)
			engine, err := New(t.Context(), Config{Host: strings.Replace(server.URL, "http", "tcp", 1)})
			if err != nil {
				t.Fatal(err)
			}

			seen := swarm.Service{ID: "id"}
			seen.Version.Index, seen.Spec.Labels = 7, c.labels
			if err := engine.SwarmService("web").Scale(t.Context(), seen, 3); err != nil {
				t.Fatal(err)
			}
			// The version is the one that was decided on, and not the one that came with the spec.
			if got, want := <-updates, "7 "+fmt.Sprintf(spec, c.after, 3); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}
