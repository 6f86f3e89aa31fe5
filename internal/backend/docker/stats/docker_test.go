package stats

import (
	"testing"

	"github.com/docker/docker/api/types/container"
)

func TestTheWorkingSetOnEachCgroupVersion(t *testing.T) {
	for name, c := range map[string]struct {
		stats container.MemoryStats
		want  uint64 // 0 for unmeasured
	}{
		"v1":            {container.MemoryStats{Usage: 100, Stats: map[string]uint64{"total_inactive_file": 30, "inactive_file": 1}}, 70},
		"v2":            {container.MemoryStats{Usage: 100, Stats: map[string]uint64{"inactive_file": 40}}, 60},
		"would be less": {container.MemoryStats{Usage: 100, Stats: map[string]uint64{"inactive_file": 101}}, 0},
		"no controller": {container.MemoryStats{}, 0},
	} {
		got := figures(container.StatsResponse{MemoryStats: c.stats}).Memory
		if (got == nil) != (c.want == 0) || got != nil && *got != c.want {
			t.Errorf("%s: got %v, want %d", name, got, c.want)
		}
	}
}
