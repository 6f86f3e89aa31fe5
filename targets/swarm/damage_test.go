package swarm

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/docker"
	"hpad/internal/testutil/seeded"
	"hpad/targets"
)

// The service and its two tasks were captured from Docker 26.1. The host's description is cut to what is read of it.
func TestADamagedReplyIsNeverMisread(t *testing.T) {
	// A swarm leaves out a reservation that is not set, so nothing tells its loss from the truth.
	mayBeAbsent := regexp.MustCompile(`\.Resources(\.Reservations|$)`)

	server := seeded.Serve(t, map[string][]byte{
		"/services": seeded.Read(t, "replies/services.json"),
		"/tasks":    seeded.Read(t, "replies/tasks.json"),
		"/info":     []byte(`{"MemTotal":8589934592,"Swarm":{"NodeID":"g93jkov4mgt58iq2sgm1ung55"}}`),
	})
	engine, err := backend.New(t.Context(), backend.Config{Host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	observe := func() (targets.State, error) { return New(engine.SwarmService("web"), nil).Observe(t.Context()) }

	truth, err := observe()
	if err != nil || truth.Count != 2 || len(truth.Replicas) != 2 || !truth.Replicas[1].Ready {
		t.Fatalf("the real replies give %+v, %v", truth, err)
	}
	server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
		got, err := observe()
		if wrong := seeded.Misreading(got, truth); err == nil && wrong != "" && !mayBeAbsent.MatchString(damage.Path) {
			t.Fatalf("%s, after %v", wrong, damage)
		}
	})
}
