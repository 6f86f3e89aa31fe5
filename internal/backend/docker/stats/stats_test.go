package stats

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/usage"
	"hpad/internal/testutil/seeded"
)

// docker-cgroup1 was captured from Docker 26.1. The other two were not captured: they are that reply with the fields that
// the sources of Docker and of Podman 5.4 fill in on cgroup v2. Their container uses 154 MiB, of which 100 are anon and 50 are
// inactive files. Docker reports all of that, and Podman the anon alone.
func TestEachEnginesStatsAreReadRightOrNotAtAll(t *testing.T) {
	for file, want := range map[string]string{
		"docker-cgroup1": "1.302032367s, 820 KiB",
		"docker-cgroup2": "1.302032s, 106496 KiB",
		"podman-cgroup2": "1.302032s, 102400 KiB",
	} {
		t.Run(file, func(t *testing.T) {
			server := seeded.Serve(t, map[string][]byte{"/containers/web/stats": seeded.Read(t, file+".json")})
			engine, err := backend.New(t.Context(), backend.Config{Host: strings.Replace(server.URL, "http", "tcp", 1)})
			if err != nil {
				t.Fatal(err)
			}
			read := func() usage.Figures {
				stats, err := engine.Stats(t.Context(), "web")
				if err != nil {
					return usage.Figures{}
				}
				return figures(stats)
			}

			truth := read()
			if truth.CPUTime == nil || truth.Memory == nil {
				t.Fatalf("got %+v", truth)
			}
			if got := fmt.Sprintf("%v, %d KiB", *truth.CPUTime, *truth.Memory>>10); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
				got := read()
				if got.CPUTime != nil && (*got.CPUTime != *truth.CPUTime || !got.Time.Equal(truth.Time)) {
					t.Fatalf("got %v at %v, after %v", *got.CPUTime, got.Time, damage)
				}
				// Without the size of the cache, the reply is like Podman's, and the cache counts as used.
				if got.Memory != nil && *got.Memory < *truth.Memory {
					t.Fatalf("got %d bytes after %v", *got.Memory, damage)
				}
			})
		})
	}
}
