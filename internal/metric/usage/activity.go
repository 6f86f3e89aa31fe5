package usage

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"hpad/internal/panics"
)

const (
	// glanceTime is how long a scale-down watches the replicas before it chooses among them.
	glanceTime = time.Second
	// cpuStep, in cores, is more than the polling and the health checks of two idle replicas differ by.
	cpuStep = 0.05

	parallelGlances = 16
)

// Glance is a replica at one moment.
type Glance struct {
	Time    time.Time
	CPUTime time.Duration
	PIDs    []int
}

// Activity is how busy a replica is just now. The zero value is an idle one.
type Activity struct {
	work     float64
	cpuSteps int
	// processes shows a worker that waits for a child, which takes no CPU.
	processes int
}

// Compare is negative if a is the idler. What the replica itself reports counts most.
func (a Activity) Compare(b Activity) int {
	return cmp.Or(cmp.Compare(a.work, b.work), cmp.Compare(a.cpuSteps, b.cpuSteps), cmp.Compare(a.processes, b.processes))
}

// Activities glances at each replica twice. Work is as in a request to scale. One that cannot be measured is taken as busy.
func Activities(ctx context.Context, ids []string, work map[string]float64, glance func(id string) (Glance, error)) map[string]Activity {
	first := glanceAtAll(ids, glance)
	select {
	case <-ctx.Done():
	case <-time.After(glanceTime):
	}
	second := glanceAtAll(ids, glance)

	activities := map[string]Activity{}
	cores := map[string]float64{}
	least := math.Inf(1)
	for i, id := range ids {
		activity := Activity{work: work[id], cpuSteps: math.MaxInt}
		if a, b := first[i], second[i]; a != nil && b != nil && b.Time.After(a.Time) {
			cores[id] = float64(b.CPUTime-a.CPUTime) / float64(b.Time.Sub(a.Time))
			least = min(least, cores[id])
			// A health check or a poll is there for only one of the two glances.
			activity.processes = len(slices.DeleteFunc(b.PIDs, func(pid int) bool { return !slices.Contains(a.PIDs, pid) }))
		}
		activities[id] = activity
	}
	for id, used := range cores {
		activity := activities[id]
		activity.cpuSteps = int((used - least) / cpuStep)
		activities[id] = activity
	}
	return activities
}

// glanceAtAll leaves nil for a replica that could not be measured.
func glanceAtAll(ids []string, glance func(id string) (Glance, error)) []*Glance {
	glances := make([]*Glance, len(ids))
	calls := panics.NewGroup(parallelGlances)
	for i, id := range ids {
		calls.Go(func() error {
			if one, err := glance(id); err == nil {
				glances[i] = &one
			}
			return nil
		})
	}
	_ = calls.Wait() // none fails
	return glances
}
