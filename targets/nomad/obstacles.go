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
			replica.Ready = t.ready(ctx, allocation)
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
