// Package nomad scales a task group of a Nomad service job.
package nomad

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/readiness"
	"hpad/scaler"
	"hpad/targets"
)

type target struct {
	job       *backend.Tracker
	group     string
	readiness readiness.Tracker
}

// New returns the target for one group of a job.
func New(job *backend.Tracker, group string) targets.Target {
	return &target{job: job, group: group}
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	job, err := t.job.Job(ctx)
	if err != nil {
		return targets.State{}, err
	}
	// A system job has no count, and a batch job's is a number of runs.
	if job.Type != "service" {
		return targets.State{}, fmt.Errorf("this is a %s job, and only service jobs can be scaled", job.Type)
	}
	i := slices.IndexFunc(job.Groups, func(g backend.Group) bool { return g.Name == t.group })
	if i < 0 {
		return targets.State{}, fmt.Errorf("group %q: %w; the job has %q", t.group, targets.ErrNotFound, job.GroupNames())
	}
	group := job.Groups[i]

	state := targets.State{Count: group.Count, Version: strconv.FormatUint(job.Index, 10), Pool: job.Pool}
	if group.Scaling != nil {
		state.Bounds = &scaler.Bounds{Min: group.Scaling.Min, Max: group.Scaling.Max, Origin: "the job's scaling block"}
	}
	if group.Scaling != nil && group.Scaling.HasChecks {
		state.Notes = []targets.Note{{Reason: "NomadAutoscaler", Warning: true,
			Message: "the group also has a policy for the Nomad Autoscaler: if that runs, each undoes what the other does, so remove its check blocks"}}
	}
	// Nomad itself would accept a scale in both cases.
	switch {
	case job.Stopped:
		state.Disabled = "the job is stopped"
		return state, nil
	case group.Scaling != nil && !group.Scaling.Enabled:
		state.Disabled = "the job's scaling block has enabled = false"
	}
	if d := job.Deployment; d != nil {
		state.Busy = fmt.Sprintf("the job's deployment %.8s is %s, and Nomad accepts no scale until it ends", d.ID, d.Status)
		state.MayGrow = d.MayBypass
	}
	state.Replicas = t.replicas(ctx, job, group)
	t.readiness.Stamp(state.Replicas, time.Now())
	state.Shortage, err = t.shortage(ctx, group, state.Replicas)
	state.Deploy, state.Unsafe = deploy(job.History, group), unsafeCounts(state.Replicas)
	state.Notes = slices.Concat(state.Notes, t.blockers(ctx, job, state.Replicas), t.rollbackNotes(job.History), consulNote(job, group))
	return state, err
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	index, err := strconv.ParseUint(request.Version, 10, 64)
	if err != nil {
		return targets.Result{}, fmt.Errorf("version %q: %w", request.Version, targets.ErrConflict)
	}
	if err := t.job.Scale(ctx, t.group, request.Count, index, "hpad: "+request.Reason); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}
