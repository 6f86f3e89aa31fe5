package nomad

import (
	"context"
	"fmt"
	"slices"
	"strings"

	backend "hpad/internal/backend/nomad"
	"hpad/scaler"
	"hpad/targets"
)

// shortage returns nil unless the scheduler has tried to place the group's waiting replicas, and failed.
func (t *target) shortage(ctx context.Context, group backend.Group, replicas []scaler.Replica) (*targets.Shortage, error) {
	waiting := len(slices.DeleteFunc(slices.Clone(replicas), func(r scaler.Replica) bool { return !strings.HasPrefix(r.ID, unplacedPrefix) }))
	var shortage *targets.Shortage
	if waiting == 0 {
		return shortage, nil
	}
	cause, err := t.job.WhyUnplaced(ctx, group.Name)
	if cause != "" {
		mhz, memory := t.job.Reservation(group.Tasks)
		shortage = &targets.Shortage{Replicas: waiting, MHz: int64(waiting) * mhz, Memory: int64(waiting) * memory, Cause: cause}
	}
	return shortage, err
}

// unsafeCounts returns those at which Nomad, which stops the highest indexes whatever their health, would
// stop a ready replica and keep an unready one. For ready, unready, ready, ready those are 2 and 3.
func unsafeCounts(byIndex []scaler.Replica) *targets.Unsafe {
	placed := slices.DeleteFunc(slices.Clone(byIndex), func(r scaler.Replica) bool {
		return r.State == scaler.Stopping || strings.HasPrefix(r.ID, unplacedPrefix)
	})
	firstUnready := slices.IndexFunc(placed, func(r scaler.Replica) bool { return !r.Ready })
	for i, r := range slices.Backward(placed) {
		if r.Ready && 0 <= firstUnready && firstUnready < i {
			kept := placed[firstUnready]
			return &targets.Unsafe{Min: firstUnready + 1, Max: i, Why: fmt.Sprintf(
				"Nomad stops the highest indexes, so it would stop %s, which is ready, and keep %s, which is not: mend that one, or replace it with `nomad alloc stop %.8s`",
				r.Name, kept.Name, kept.ID)}
		}
	}
	return nil
}

// blockers names the allocations from before the open deployment that are not ready, in any group.
// A scale's deployment has to find each of them healthy again, so one is enough to keep it open.
func (t *target) blockers(ctx context.Context, job backend.Job, own []scaler.Replica) []targets.Note {
	var names []string
	for _, allocation := range job.Allocations {
		if job.Deployment == nil || allocation.CreateIndex >= job.Deployment.CreateIndex {
			continue
		}
		replica := t.replica(allocation)
		if i := slices.IndexFunc(own, func(r scaler.Replica) bool { return r.ID == allocation.ID }); i >= 0 {
			replica = own[i]
		} else if replica.State == scaler.Running {
			replica.Ready = t.ready(ctx, job, allocation)
		}
		if replica.State.Live() && !replica.Ready {
			names = append(names, fmt.Sprintf("%s (%.8s)", allocation.Name, allocation.ID))
		}
	}
	if names == nil {
		return nil
	}
	const named = 3
	if len(names) > named {
		names = append(names[:named], fmt.Sprintf("%d more", len(names)-named))
	}
	return []targets.Note{{Reason: "DeploymentBlocked", Warning: true, Message: fmt.Sprintf(
		"deployment %.8s cannot end, nor another scale begin, while a replica from before it is not ready: %s; mend it, or replace it with `nomad alloc stop`",
		job.Deployment.ID, strings.Join(names, ", "))}}
}
