package nomad

import (
	"context"
	"fmt"
	"strings"
	"time"

	backend "hpad/internal/backend/nomad"
)

// startPatience is how long a new replica may take to get ready before it counts as an obstacle.
const startPatience = time.Minute

// forceReschedule replaces the allocations that have failed, on which `nomad alloc stop` has no effect.
const forceReschedule = "`nomad job eval -force-reschedule JOB` (if the job never reschedules, run `nomad system gc` first)"

// obstacle is what keeps a deployment from ending in one group. A scale's deployment has to place each replica
// of every group, and find each healthy again, so one obstacle holds up the whole job.
type obstacle struct {
	group backend.Group
	// unplaced replicas wait for the scheduler, which gives the cause once it has tried.
	unplaced int
	cause    string
	unready  []member
}

// findObstacle leaves out the replicas that are only starting.
func findObstacle(job backend.Job, group backend.Group, members []member, now time.Time) obstacle {
	o := obstacle{group: group, unplaced: max(group.Count-count(members, member.holdsPlace), 0)}
	// Only this shows a check that hpad cannot see, such as Consul's, or one that comes and goes.
	isOverdue := group.Update != nil && job.Deployment.IsOpen() && job.IsOwnDeployment() &&
		now.Sub(job.ScaledAt()) > group.Update.MinHealthyTime+startPatience
	for _, m := range members {
		// Nomad ends no deployment while any group lacks a replica, but it awaits only the health of those with an update strategy.
		if !m.holdsPlace() || (group.Update == nil && !m.hasFailed()) {
			continue
		}
		isStarting := !m.Healthy && !m.Unhealthy && !m.hasFailed() && !predates(m.Allocation, job.Deployment) && now.Sub(m.Created) < startPatience
		if (!m.serves() && !isStarting) || (isOverdue && !m.Healthy) {
			o.unready = append(o.unready, m)
		}
	}
	return o
}

// obstacles returns one for each group that has any.
func (t *target) obstacles(ctx context.Context, job backend.Job, own []member) ([]obstacle, error) {
	isReady := func(a backend.Allocation) bool { return !a.Unhealthy }
	if t.checksOthers || job.Deployment.IsOpen() {
		isReady = func(a backend.Allocation) bool { return t.ready(ctx, job, a) }
	}
	var all []obstacle
	for _, group := range job.Groups {
		groupMembers := own
		if group.Name != t.group {
			groupMembers = members(job, group.Name, isReady)
		}
		o := findObstacle(job, group, groupMembers, time.Now())
		// After a failed deployment the scheduler does not even try.
		if o.unplaced > 0 && !job.Deployment.HasFailed() {
			var err error
			if o.cause, err = t.job.WhyUnplaced(ctx, group.Name); err != nil {
				return nil, err
			}
			if o.cause == "" {
				o.unplaced = 0
			}
		}
		if o.unplaced > 0 || len(o.unready) > 0 {
			all = append(all, o)
		}
	}
	return all, nil
}

// lacksReplicas reports whether the scheduler has some to place or to replace.
func (o obstacle) lacksReplicas() bool {
	return o.unplaced > 0 || count(o.unready, member.hasFailed) > 0
}

func (o obstacle) String() string {
	var parts []string
	if o.unplaced > 0 {
		part := fmt.Sprintf("%d of the %d replicas of group %q are not placed", o.unplaced, o.group.Count, o.group.Name)
		if o.cause != "" {
			part += ", since " + o.cause
		}
		parts = append(parts, part)
	}
	if len(o.unready) > 0 {
		const named = 3
		var names []string
		for _, m := range o.unready[:min(named, len(o.unready))] {
			names = append(names, fmt.Sprintf("%s (%.8s)", m.Name, m.ID))
		}
		if more := len(o.unready) - named; more > 0 {
			names = append(names, fmt.Sprintf("%d more", more))
		}
		parts = append(parts, fmt.Sprintf("a replica of group %q is not ready: %s", o.group.Name, strings.Join(names, ", ")))
	}
	return strings.Join(parts, ", and ")
}

func describeObstacles(obstacles []obstacle) string {
	var all []string
	for _, o := range obstacles {
		all = append(all, o.String())
	}
	return strings.Join(all, ", and ")
}

// waysOut tells an operator how to clear the obstacles. Remedy is what would let hpad get past them, if anything.
func waysOut(obstacles []obstacle, remedy string) string {
	var unplaced, unready, failed int
	for _, o := range obstacles {
		unplaced += o.unplaced
		unready += len(o.unready)
		failed += count(o.unready, member.hasFailed)
	}
	var ways []string
	if unplaced > 0 {
		ways = append(ways, "make room")
	}
	if failed > 0 {
		ways = append(ways, "replace what has failed with "+forceReschedule)
	}
	if unready > failed {
		ways = append(ways, "mend the replica, or replace it with `nomad alloc stop`")
	}
	advice := strings.Join(ways, ", and ")
	if remedy != "" {
		advice += "; for hpad to get past this by itself, " + remedy
	}
	return advice
}
