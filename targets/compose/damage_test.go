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

// The replies were captured from Docker 26.1 and Podman 5.4, for a service with two replicas.
// They are edited so that the first is healthy and the second is not.
func TestADamagedReplyIsNeverMisread(t *testing.T) {
	for _, engine := range []string{"docker", "podman"} {
		t.Run(engine, func(t *testing.T) { checkDamagedReplies(t, engine) })
	}
}

func checkDamagedReplies(t *testing.T, folder string) {
	// A service may really have no such label, so nothing tells its loss from the truth.
	mayBeAbsent := regexp.MustCompile(`\.hpad\.requests\.cpu$`)

	replies := map[string][]byte{"/containers/json": seeded.Read(t, folder+"/containers.json")}
	for _, reply := range [][]byte{
		bytes.Replace(seeded.Read(t, folder+"/container-1.json"), []byte(`"starting"`), []byte(`"healthy"`), 1),
		bytes.Replace(seeded.Read(t, folder+"/container-2.json"), []byte(`"healthy"`), []byte(`"unhealthy"`), 1),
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
