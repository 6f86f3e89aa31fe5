package nomad

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/text"
)

// unplacedLife is how long a cause is believed. No list shows a new one, and a full cluster has many jobs that wait.
const unplacedLife = 5 * time.Minute

// unplaced is each group's cause, and the job that it was fetched for.
type unplaced struct {
	causes      map[string]string
	index       uint64
	allocations int
	expires     time.Time
}

// WhyUnplaced returns what the scheduler last said kept it from placing a group, and "" if it is not blocked on that.
func (t *Tracker) WhyUnplaced(ctx context.Context, group string) (string, error) {
	job := value(t.latest.Load())
	now, err := t.unplaced.get(ctx, func(old unplaced) (unplaced, error) {
		if old.causes[group] != "" && old.index == job.Index && old.allocations == len(job.Allocations) && time.Now().Before(old.expires) {
			return old, nil
		}
		leave, err := t.backend.admit(ctx)
		if err != nil {
			return old, err
		}
		defer leave()
		evaluations, _, err := t.backend.client.Jobs().Evaluations(t.id.Name, query(ctx, t.id.Namespace))
		return unplaced{causesOf(evaluations), job.Index, len(job.Allocations), time.Now().Add(unplacedLife - rand.N(unplacedLife/2))}, err
	})
	return now.causes[group], err
}

// causesOf takes a job's evaluations, newest first, and returns each group's last failure.
func causesOf(evaluations []*api.Evaluation) map[string]string {
	causes := map[string]string{}
	if !slices.ContainsFunc(evaluations, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked }) {
		return causes
	}
	for _, evaluation := range evaluations {
		for group, failure := range evaluation.FailedTGAllocs {
			if causes[group] == "" {
				causes[group] = text.Clip(describeFailure(failure), text.MessageSize)
			}
		}
	}
	return causes
}

func describeFailure(failure *api.AllocationMetric) string {
	var causes []string
	for _, dimension := range slices.Sorted(maps.Keys(failure.DimensionExhausted)) {
		causes = append(causes, fmt.Sprintf("%s ran out on %s", dimension, nodeCount(failure.DimensionExhausted[dimension])))
	}
	for _, constraint := range slices.Sorted(maps.Keys(failure.ConstraintFiltered)) {
		causes = append(causes, fmt.Sprintf("the constraint %q ruled out %s", constraint, nodeCount(failure.ConstraintFiltered[constraint])))
	}
	for _, quota := range failure.QuotaExhausted {
		causes = append(causes, "the quota ran out: "+quota)
	}
	if causes == nil {
		return "no node is ready and eligible in its datacenters and node pool"
	}
	return strings.Join(causes, ", and ")
}

func nodeCount(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}

// Reservation returns the MHz and bytes that one allocation of the tasks takes, on a typical node.
func (t *Tracker) Reservation(tasks []Task) (mhz, memory int64) {
	for _, task := range tasks {
		mhz += int64(cmp.Or(task.Cores*t.backend.nodes.speed(""), task.MHz))
		memory += int64(task.MemoryMB) << 20
	}
	return mhz, memory
}
