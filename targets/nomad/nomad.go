// Package nomad scales a task group of a Nomad service job.
package nomad

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/driver/readiness"
	"hpad/scaler"
	"hpad/targets"
)

type target struct {
	job       *backend.Tracker
	group     string
	readiness readiness.Tracker
	// seen is the last observation, which Maintain and Scale go on from.
	seen view
	// checksOthers is set while the checks of the job's other groups matter. They cost a request for each allocation.
	checksOthers bool
	// dueRenewal is the failed deployment that Maintain last found ready to be renewed.
	dueRenewal string
	// renewalErr is why that did not work.
	renewalErr error
}

// view is a job, and what follows from it for one group.
type view struct {
	job   backend.Job
	state targets.State
	// bypass is the way past the open deployment.
	bypass backend.Bypass
	// needsRenewal is set once it is time to follow a failed deployment of hpad's own with another.
	needsRenewal bool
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
	t.seen, err = t.view(ctx, job)
	return t.seen.state, err
}

func (t *target) view(ctx context.Context, job backend.Job) (view, error) {
	// A system job has no count, and a batch job's is a number of runs.
	if job.Type != "service" {
		return view{}, fmt.Errorf("this is a %s job, and only service jobs can be scaled", job.Type)
	}
	i := slices.IndexFunc(job.Groups, func(g backend.Group) bool { return g.Name == t.group })
	if i < 0 {
		return view{}, fmt.Errorf("group %q: %w; the job has %q", t.group, targets.ErrNotFound, job.GroupNames())
	}
	group := job.Groups[i]

	state := targets.State{Count: group.Count, Version: strconv.FormatUint(job.Index, 10), Pool: job.Pool}
	if group.Scaling != nil {
		state.Bounds = &scaler.Bounds{Min: group.Scaling.Min, Max: group.Scaling.Max, Origin: "the job's scaling block"}
	}
	if group.Scaling != nil && group.Scaling.HasChecks {
		state.Notes = append(state.Notes, warning("NomadAutoscaler",
			"the group also has a policy for the Nomad Autoscaler: if that runs, each undoes what the other does, so remove its check blocks"))
	}
	// Nomad itself would accept a scale in both cases.
	switch {
	case job.Stopped:
		state.Disabled = "the job is stopped"
		return view{job: job, state: state}, nil
	case group.Scaling != nil && !group.Scaling.Enabled:
		state.Disabled = "the job's scaling block has enabled = false"
	}
	if group.Count == 0 {
		state.Zero = job.History.ZeroOrigin(group.Name)
	}
	own := members(job, group.Name, func(a backend.Allocation) bool { return t.ready(ctx, job, a) })
	state.Replicas = t.replicas(group, own)
	t.readiness.Stamp(state.Replicas, time.Now())
	state.Deploy = deploy(job.History, group)
	state.Unsafe = costlyCounts(own, group.Count)
	state.Notes = slices.Concat(state.Notes, rollbackNotes(job.History, t.job.Tagging()), consulNote(job, group))
	var err error
	if state.Shortage, err = t.shortage(ctx, group, state.Replicas); err != nil {
		return view{}, err
	}

	v := view{job: job, state: state}
	if failed := failedRelease(job); failed != "" {
		v.state.Busy = failed
		v.state.Notes = slices.Insert(v.state.Notes, 0, warning("FailedRelease", failed))
		return v, nil
	}
	err = t.judgeDeployment(ctx, &v, own)
	return v, err
}

func warning(reason, message string) targets.Note {
	return targets.Note{Reason: reason, Message: message, Warning: true}
}

// recheckTimeout is that of looking at the job once more before a scale.
const recheckTimeout = 10 * time.Second

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	now, err := t.recheck(ctx, request)
	if err != nil {
		return targets.Result{}, err
	}
	change := backend.Change{Group: t.group, Count: request.Count, Reason: request.Reason, Bypass: now.bypass}
	if err := t.job.Scale(ctx, now.job, change); err != nil {
		return targets.Result{}, err
	}
	return targets.Result{Changed: true, Count: request.Count}, nil
}

// recheck judges the request on the job as it is now. A replica can fail, and a rollout too, without moving the job's index.
func (t *target) recheck(ctx context.Context, request targets.Request) (view, error) {
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	job, err := t.job.Refetch(ctx)
	if err != nil {
		return view{}, err
	}
	t.checksOthers = t.checksOthers || request.Count < t.seen.state.Count
	now, err := t.view(ctx, job)
	if err != nil {
		return view{}, err
	}
	// The event that shows a 0 to be a person's comes a moment after its version.
	zeroChanged := t.seen.state.Version == request.Version && t.seen.state.Zero != now.state.Zero
	if now.state.Version != request.Version || zeroChanged {
		return view{}, fmt.Errorf("group %q: %w", t.group, targets.ErrConflict)
	}
	if reason := now.state.Deferral(request.Count); reason != "" {
		return view{}, fmt.Errorf("%w: %s", targets.ErrBusy, reason)
	}
	return now, nil
}

// Maintain implements [targets.Maintainer].
func (t *target) Maintain(ctx context.Context) {
	t.job.TidyTags(ctx, t.seen.job)
	t.renew(ctx)
}
