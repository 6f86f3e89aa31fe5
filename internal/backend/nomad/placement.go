package nomad

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// WhyUnplaced returns what the scheduler last said kept it from placing a group, and "" if it is not blocked on that.
func (t *Tracker) WhyUnplaced(ctx context.Context, group string) (string, error) {
	causes, err := t.unplaced.get(ctx, func(map[string]string) (map[string]string, error) {
		evaluations, _, err := t.backend.client.Jobs().Evaluations(t.id.Name, query(ctx, t.id.Namespace))
		return causesOf(evaluations), err
	})
	return causes[group], err
}

// causesOf takes a job's evaluations, newest first, and returns each group's last failure.
func causesOf(evaluations []*api.Evaluation) map[string]string {
	causes := map[string]string{}
	if !slices.ContainsFunc(evaluations, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked }) {
		return causes
	}
	for _, evaluation := range evaluations {
		for group, failure := range evaluation.FailedTGAllocs {
			if causes[group] == "" && failure != nil {
				causes[group] = describeFailure(failure)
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
