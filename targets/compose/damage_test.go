package compose

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/headroom"
	"hpad/internal/state"
	"hpad/internal/testutil/seeded"
	"hpad/targets"
)

// The replies were captured from Docker 26.1, for a service with two replicas. One of them is edited to be unhealthy.
func TestADamagedReplyIsNeverMisread(t *testing.T) {
	// A service may really have no such label, so nothing tells its loss from the truth.
	mayBeAbsent := regexp.MustCompile(`\.hpad\.requests\.cpu$`)

	replies := map[string][]byte{"/containers/json": seeded.Read(t, "replies/containers.json")}
	for _, reply := range [][]byte{
		seeded.Read(t, "replies/container-1.json"),
		bytes.Replace(seeded.Read(t, "replies/container-2.json"), []byte(`"healthy"`), []byte(`"unhealthy"`), 1),
	} {
		var container struct{ ID string }
		if err := json.Unmarshal(reply, &container); err != nil {
			t.Fatal(err)
		}
		replies["/containers/"+container.ID+"/json"] = reply
	}
	server := seeded.Serve(t, replies)
	engine, err := backend.New(t.Context(), backend.Config{Host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	observe := func() (targets.State, error) {
		id := backend.ServiceID{Project: "shop", Service: "web"}
		return New(engine, Settings{Guard: &headroom.Guard{}}, id, nil, state.Progress{}, nil).Observe(t.Context())
	}

	truth, err := observe()
	if err != nil || truth.Count != 2 || !truth.Replicas[0].Ready || truth.Replicas[1].Ready {
		t.Fatalf("the real replies give %+v, %v", truth, err)
	}
	server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
		got, err := observe()
		if wrong := seeded.Misreading(got, truth); err == nil && wrong != "" && !mayBeAbsent.MatchString(damage.Path) {
			t.Fatalf("%s, after %v", wrong, damage)
		}
	})
}
