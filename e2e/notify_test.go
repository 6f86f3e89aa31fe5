//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// webhook starts a receiver. Heard lists the status of each event that it got about the maximum.
func webhook(t *testing.T) (url string, heard func() string) {
	t.Helper()
	var mu sync.Mutex
	var statuses []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct {
			Events []struct{ Status, Reason string }
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, event := range message.Events {
			if event.Reason == "TooManyReplicas" {
				statuses = append(statuses, event.Status)
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(statuses, " ")
	}
}

func TestHATheNextLeaderTellsOnlyTheEndOfATrouble(t *testing.T) {
	t.Parallel()
	url, heard := webhook(t)
	j, q := runJob(t, haNomad(t), noDeployments+workloadTask), newQueue(t, "90")
	start := func() *agent {
		env := append(j.nomad.Env(), "HPAD_HA_PATH="+j.name, "HPAD_NOTIFY__DEFAULT__AFTER=2s")
		return startAgent(t, env, j.policy(queueMetric), "--ha", "--prometheus", q.URL, "--notify", url)
	}
	first := start()
	first.awaitLog("leading")
	second := start()
	second.awaitLog("standing by")
	awaitEqual(t, "what was told", heard, "firing")
	first.awaitSyncs(2)

	second.takesOver(first, syscall.SIGTERM)
	second.awaitSyncs(5)
	q.set("40")
	awaitEqual(t, "what was told", heard, "firing resolved")
}
