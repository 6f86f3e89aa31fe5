package usage

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestReplicasAreOrderedByWhatTheyReportThenCPUThenProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		millicores := map[string]time.Duration{"polls": 10, "computes": 300}
		glance := func(id string) (Glance, error) {
			g := Glance{Time: time.Now(), CPUTime: time.Since(began) * millicores[id] / 1000, PIDs: []int{1}}
			switch {
			case id == "unmeasured":
				return g, errors.New("no stats")
			case id == "waits for a child":
				g.PIDs = append(g.PIDs, 2)
			case id == "is being checked":
				g.PIDs = append(g.PIDs, 2+int(time.Since(began).Seconds()))
			}
			return g, nil
		}
		// The first three are equals, and keep their order.
		want := []string{"polls", "is being checked", "sleeps", "waits for a child", "computes", "unmeasured", "reports a job"}
		got := slices.Concat(want[3:], want[:3])
		activities := Activities(t.Context(), got, map[string]float64{"reports a job": 1}, glance)
		slices.SortStableFunc(got, func(a, b string) int { return activities[a].Compare(activities[b]) })
		if !slices.Equal(got, want) {
			t.Errorf("from the idlest: %q", got)
		}
	})
}
