package nomad

import (
	"context"
	"fmt"
	"strings"
	"time"

	backend "hpad/internal/backend/nomad"
)

// startGrace is how long a new replica may take to get ready before it counts as a blocker.
const startGrace = time.Minute

// forceReschedule is the command that replaces failed allocations. `nomad alloc stop` has no effect on them.
const forceReschedule = "`nomad job eval -force-reschedule JOB` (if the job never reschedules, run `nomad system gc` first)"

// blocker describes the replicas of one group that keep a deployment from ending. The deployment of a scale must place
// every replica of every group and find it healthy again, so one blocker holds up the whole job.
type blocker struct {
	group backend.Group
	// unplaced counts the replicas that wait for the scheduler. Cause is set once the scheduler has tried to place them.
	unplaced int
	cause    string
	unready  []member
}

// findBlocker ignores the replicas that are still starting.
func findBlocker(job backend.Job, group backend.Group, members []member, now time.Time) blocker {
	b := blocker{group: group, unplaced: max(group.Count-count(members, member.fillsCount), 0)}
	// An overdue deployment is the only sign of a failing check that hpad cannot see, such as a Consul check or one that flaps.
	isOverdue := group.Update != nil && job.Deployment.IsOpen() && job.IsOwnDeployment() &&
		now.Sub(job.ScaledAt()) > group.Update.MinHealthyTime+startGrace
	for _, m := range members {
		// A missing replica of any group blocks a deployment. An unhealthy replica blocks it only if its group has an update block.
		if !m.fillsCount() || (group.Update == nil && !m.hasFailed()) {
			continue
		}
		isStarting := !m.Healthy && !m.Unhealthy && !m.hasFailed() && !predates(m.Allocation, job.Deployment) && now.Sub(m.Created) < startGrace
		if (!m.serves() && !isStarting) || (isOverdue && !m.Healthy) {
			b.unready = append(b.unready, m)
		}
	}
	return b
}

// blockers returns one blocker for each group that holds up a deployment.
func (t *target) blockers(ctx context.Context, job backend.Job, own []member) ([]blocker, error) {
	isReady := func(a backend.Allocation) bool { return !a.Unhealthy }
	if t.checkOtherGroups || job.Deployment.IsOpen() {
		isReady = func(a backend.Allocation) bool { return t.ready(ctx, job, a) }
	}
	var all []blocker
	for _, group := range job.Groups {
		groupMembers := own
		if group.Name != t.group {
			groupMembers = members(job, group.Name, isReady)
		}
		b := findBlocker(job, group, groupMembers, time.Now())
		// After a failed deployment the scheduler does not even try.
		if b.unplaced > 0 && !job.Deployment.HasFailed() {
			var err error
			if b.cause, err = t.job.WhyUnplaced(ctx, group.Name); err != nil {
				return nil, err
			}
			if b.cause == "" {
				b.unplaced = 0
			}
		}
		if b.unplaced > 0 || len(b.unready) > 0 {
			all = append(all, b)
		}
	}
	return all, nil
}

// lacksReplicas reports whether the scheduler has replicas to place or to replace.
func (b blocker) lacksReplicas() bool {
	return b.unplaced > 0 || count(b.unready, member.hasFailed) > 0
}

func (b blocker) String() string {
	var parts []string
	if b.unplaced > 0 {
		part := fmt.Sprintf("%d of the %d replicas of group %q are not placed", b.unplaced, b.group.Count, b.group.Name)
		if b.cause != "" {
			part += ", since " + b.cause
		}
		parts = append(parts, part)
	}
	if len(b.unready) > 0 {
		const named = 3
		var names []string
		for _, m := range b.unready[:min(named, len(b.unready))] {
			names = append(names, fmt.Sprintf("%s (%.8s)", m.Name, m.ID))
		}
		if more := len(b.unready) - named; more > 0 {
			names = append(names, fmt.Sprintf("%d more", more))
		}
		parts = append(parts, fmt.Sprintf("a replica of group %q is not ready: %s", b.group.Name, strings.Join(names, ", ")))
	}
	return strings.Join(parts, ", and ")
}

func describeBlockers(blockers []blocker) string {
	var all []string
	for _, b := range blockers {
		all = append(all, b.String())
	}
	return strings.Join(all, ", and ")
}

// adviceFor tells an operator how to clear the blockers. Remedy says what would let hpad bypass them, and may be empty.
func adviceFor(blockers []blocker, remedy string) string {
	var unplaced, unready, failed int
	for _, b := range blockers {
		unplaced += b.unplaced
		unready += len(b.unready)
		failed += count(b.unready, member.hasFailed)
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
