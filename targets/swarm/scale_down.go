package swarm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

// stableSortLimit is the most slots for which every version of Swarm keeps ties in order. Swarm uses
// sort.Sort, which is not stable, but which uses insertion sort for a short list.
const stableSortLimit = 6

// rankedSlot is a slot with the facts by which Swarm's orchestrator ranks it in a scale-down.
type rankedSlot struct {
	task backend.Task
	// node is empty if the slot has two tasks, or one that has no node yet.
	node             string
	running, healthy bool
	// mayRunSoon is set if a task in a crash loop is being started, and may run by the time that the scale lands.
	mayRunSoon bool
	// turn is the slot's position among the slots of its node, starting at 1.
	turn int
}

// unsafeCounts returns the counts at which Swarm would remove a healthy task and keep one that is not, or nil.
func unsafeCounts(name string, slots []slot, count int, now time.Time) *targets.Unsafe {
	present := rankedSlots(slots, count, now)
	soon := slices.Clone(present)
	for i := range soon {
		soon[i].running = soon[i].running || soon[i].mayRunSoon
	}

	var unsafe *targets.Unsafe
	for _, order := range [][]rankedSlot{keepOrder(present), keepOrder(soon)} {
		firstBad := slices.IndexFunc(order, func(ranked rankedSlot) bool { return !ranked.healthy })
		// A count of n keeps the first n slots.
		for n := firstBad + 1; firstBad >= 0 && n < len(order); n++ {
			if !order[n].healthy {
				continue
			}
			if unsafe == nil {
				unsafe = &targets.Unsafe{Min: firstBad + 1, Why: fmt.Sprintf(
					"Swarm would remove a healthy task and keep %s.%d, which %s", name, order[firstBad].task.Slot, whyUnhealthy(order[firstBad].task))}
			}
			unsafe.Min = min(unsafe.Min, firstBad+1)
			unsafe.Max = max(unsafe.Max, n)
		}
	}
	return unsafe
}

// rankedSlots returns the slots that fill the count, ordered by number.
func rankedSlots(slots []slot, count int, now time.Time) (all []rankedSlot) {
	owed := count
	for _, s := range slots {
		if len(s.wanted()) > 0 {
			owed--
		}
	}
	for _, s := range slots {
		tasks := s.wanted()
		if len(tasks) == 0 && s.isAbandoned() && owed > 0 {
			tasks = s[:1]
			owed--
		}
		if len(tasks) == 0 {
			continue
		}
		ranked := rankedSlot{task: tasks[0], running: slices.ContainsFunc(tasks, backend.Task.Serves)}
		ranked.healthy = slices.ContainsFunc(tasks, func(task backend.Task) bool { return s.isHealthy(task, now) })
		ranked.mayRunSoon = ranked.task.DesiredState == swarm.TaskStateRunning && !ranked.task.Ended() && s.earlierRun(ranked.task) > 0
		if len(tasks) == 1 {
			ranked.node = ranked.task.NodeID
		}
		all = append(all, ranked)
	}
	return all
}

// keepOrder sorts the slots as Swarm does, with the slots that it keeps first. Swarm takes one slot from each node in turn, so a node's
// only task stays even if it is unhealthy. Within a node, running tasks come first, and then the lowest numbers.
func keepOrder(byNumber []rankedSlot) []rankedSlot {
	order := slices.Clone(byNumber)
	slices.SortStableFunc(order, func(a, b rankedSlot) int { return rank(b.running) - rank(a.running) })
	turns := map[string]int{}
	for i, ranked := range order {
		turns[ranked.node]++
		order[i].turn = turns[ranked.node]
		if ranked.node == "" {
			order[i].turn = math.MaxInt
		}
	}
	if len(order) > stableSortLimit {
		// Swarm may break a tie either way, so assume the worst: it keeps the unhealthy slot.
		slices.SortStableFunc(order, func(a, b rankedSlot) int { return rank(a.healthy) - rank(b.healthy) })
	}
	slices.SortStableFunc(order, func(a, b rankedSlot) int { return cmp.Compare(a.turn, b.turn) })
	return order
}

func whyUnhealthy(task backend.Task) string {
	switch {
	case task.Serves():
		return "has crashed, and has yet to run for twice as long as before that, or for 5 minutes"
	case task.Ended():
		return "has ended"
	}
	return "does not run yet"
}

// rank orders false before true.
func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}
