package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"pgregory.net/rapid"

	"hpad/internal/testutil/seeded"
)

// The reply was captured from Podman 5.4.
func TestPodmansOwnStatsAreReadRightOrNotAtAll(t *testing.T) {
	server := seeded.Serve(t, map[string][]byte{libpod + "/containers/stats": seeded.Read(t, "podman-stats.json")})
	engine, err := New(t.Context(), Config{Host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	const cpu, memory, read = 163506118, 106496, 1798594441375573220
	truth, err := engine.podmanStats(t.Context(), "web")
	if err != nil || truth.CPUStats.CPUUsage.TotalUsage != cpu || WorkingSet(truth.MemoryStats) != memory || truth.Read.UnixNano() != read {
		t.Fatalf("got %+v, %v", truth, err)
	}
	server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
		got, err := engine.podmanStats(t.Context(), "web")
		// A zero is a figure that was not measured.
		isRight := slices.Contains([]uint64{0, cpu}, got.CPUStats.CPUUsage.TotalUsage) && slices.Contains([]uint64{0, memory}, got.MemoryStats.Usage)
		if err == nil && (!isRight || !got.Read.Equal(truth.Read)) {
			t.Fatalf("got %+v after %v", got, damage)
		}
	})
}

func TestPodmansJoinedLabelOptionsAreTakenApart(t *testing.T) {
	host := container.HostConfig{SecurityOpt: []string{"no-new-privileges", "label=type:app_t,label=level:s0:c1,c2"}}
	translateHost(&host)
	if want := []string{"no-new-privileges", "label=type:app_t", "label=level:s0:c1,c2"}; !slices.Equal(host.SecurityOpt, want) {
		t.Errorf("got %q, want %q", host.SecurityOpt, want)
	}
}

func TestTheChecksShowWhenAContainerTurnedHealthy(t *testing.T) {
	started := time.Now().Truncate(time.Second)
	// The checks are a second apart, from the start on. The answer is the index of one, or -1 for none.
	for codes, want := range map[string]int{"0": 0, "110": 2, "10000": 1, "00000": -1} {
		health := &container.Health{Status: container.Healthy}
		for i, code := range codes {
			at := started.Add(time.Duration(i) * time.Second)
			health.Log = append(health.Log, &container.HealthcheckResult{Start: at, End: at, ExitCode: int(code - '0')})
		}
		var c Container
		c.ContainerJSONBase = &container.ContainerJSONBase{State: &container.State{StartedAt: started.Format(time.RFC3339), Health: health}}
		got := slices.IndexFunc(health.Log, func(check *container.HealthcheckResult) bool { return check.End.Equal(c.TurnedHealthyAt()) })
		if got != want {
			t.Errorf("%s: got %d, want %d", codes, got, want)
		}
	}
}

func TestAListIsReadAgainIfAContainerWentMeanwhile(t *testing.T) {
	var lists atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/containers/json") && lists.Add(1) == 1 {
			http.Error(w, "no container with ID 2a77f0ef found in database: no such container", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "[]")
	}))
	defer server.Close()
	engine, err := newClient(endpoint{host: strings.Replace(server.URL, "http", "tcp", 1)})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := engine.ContainerList(t.Context(), container.ListOptions{}); err != nil || lists.Load() != 2 {
		t.Errorf("got %v after %d lists", err, lists.Load())
	}
}
