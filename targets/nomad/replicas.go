package nomad

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	backend "hpad/internal/backend/nomad"
	"hpad/scaler"
	"hpad/targets"
)

const unplacedPrefix = "unplaced-"

// replicas lists a group's allocations, and a pending replica for each that the scheduler still owes.
func (t *target) replicas(ctx context.Context, job backend.Job, group backend.Group) []scaler.Replica {
	var allocations []backend.Allocation
	for _, allocation := range job.Allocations {
		// A canary is extra to the count, and gets no traffic until it is promoted.
		if allocation.Group == group.Name && !allocation.Canary {
			allocations = append(allocations, allocation)
		}
	}

	replicas, live := make([]scaler.Replica, len(allocations)), 0
	var checks sync.WaitGroup
	for i, allocation := range allocations {
		replicas[i] = t.replica(allocation)
		if replicas[i].State.Live() {
			live++
		}
		if replicas[i].State == scaler.Running {
			checks.Go(func() { replicas[i].Ready = t.ready(ctx, job, allocation) })
		}
	}
	checks.Wait()

	for i := range max(group.Count-live, 0) {
		replicas = append(replicas, scaler.Replica{
			ID:       fmt.Sprint(unplacedPrefix, i+1),
			State:    scaler.Pending,
			Requests: t.job.Requests("", group.Tasks),
		})
	}
	return replicas
}

func (t *target) replica(allocation backend.Allocation) scaler.Replica {
	replica := scaler.Replica{
		ID:        allocation.ID,
		Name:      allocation.Name,
		Addresses: allocation.Addresses,
		Ports:     allocation.Ports,
		Requests:  t.job.Requests(allocation.Node, allocation.Tasks),
	}
	allRunning := true
	for _, task := range allocation.Tasks {
		started, running := allocation.Running[task.Name]
		allRunning = allRunning && running
		if started.After(replica.Started) {
			replica.Started = started
		}
	}
	switch status := allocation.ClientStatus; {
	case !allocation.Wanted:
		replica.State = scaler.Stopping
	case status == api.AllocClientStatusFailed, status == api.AllocClientStatusLost, status == api.AllocClientStatusComplete:
		replica.State = scaler.Failed
	case status == api.AllocClientStatusPending, !allRunning:
		replica.State = scaler.Pending
	default:
		// That includes "unknown": a client that lost its servers may well be serving.
		replica.State = scaler.Running
	}
	return replica
}

// ready takes a deployment's "healthy" only for want of better: that outlives a failing check, and each scale resets it.
func (t *target) ready(ctx context.Context, job backend.Job, allocation backend.Allocation) bool {
	if allocation.HasConsulChecks && !allocation.Healthy {
		wasReset := job.Deployment != nil && allocation.CreateIndex < job.Deployment.CreateIndex
		return wasReset && !allocation.Unhealthy && t.readiness.WasReady(allocation.ID)
	}
	if allocation.Unhealthy || !allocation.HasNomadChecks {
		return !allocation.Unhealthy
	}
	pass, err := t.job.ChecksPass(ctx, allocation)
	if err != nil {
		return t.readiness.WasReady(allocation.ID)
	}
	return pass
}

func consulNote(job backend.Job, group backend.Group) []targets.Note {
	if !slices.ContainsFunc(job.Allocations, func(a backend.Allocation) bool { return a.Group == group.Name && a.HasConsulChecks }) {
		return nil
	}
	return []targets.Note{{Reason: "ApproximateReadiness",
		Message: "readiness is approximate: Nomad does not tell the results of Consul's checks, so a replica counts as ready from when a deployment has found it healthy, even if a check fails later"}}
}
