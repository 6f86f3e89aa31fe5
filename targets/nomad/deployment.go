package nomad

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/nomad"
	"hpad/targets"
)

const deploymentBlocked = "DeploymentBlocked"

// judgeDeployment adds to a view what the job's deployment allows, or what the next one would.
func (t *target) judgeDeployment(ctx context.Context, v *view, own []member) error {
	job := v.job
	if job.AwaitsRollout {
		v.state.Busy = "the rollout of the job's new version is about to begin"
		return nil
	}
	if _, opens := progressDeadline(job); !opens && !job.Deployment.IsOpen() {
		return nil
	}
	obstacles, err := t.obstacles(ctx, job, own)
	if err != nil {
		return err
	}
	var bypass backend.Bypass
	var remedy string
	if len(obstacles) > 0 {
		bypass, remedy = t.job.StuckBypass(ctx, job)
	}
	t.checksOthers = t.checksOthers && len(obstacles) > 0 && bypass == backend.NoBypass

	switch {
	case job.Deployment.IsOpen():
		v.state.Busy = fmt.Sprintf("the job's deployment %.8s is %s, and Nomad accepts no scale until it ends", job.Deployment.ID, job.Deployment.Status)
		if len(obstacles) == 0 {
			bypass = t.job.EarlyBypass(job)
		}
		v.bypass = bypass
		v.state.MayGrow = bypass != backend.NoBypass
		v.state.MayShrink = v.state.MayGrow && len(obstacles) > 0
		if len(obstacles) > 0 && bypass == backend.NoBypass {
			v.warnBlocked(describeStuck(job, obstacles, remedy))
		}
	case len(obstacles) > 0:
		v.judgeFailure(obstacles, bypass != backend.NoBypass, time.Now())
		if v.needsRenewal && t.renewalErr != nil {
			v.warnBlocked(fmt.Sprintf("hpad cannot follow the failed deployment %.8s with another: %v", job.Deployment.ID, t.renewalErr))
		}
		if bypass == backend.NoBypass {
			v.avoidSticking(t.group, own, obstacles, remedy)
		}
	}
	return nil
}

// warnBlocked adds to the one note that the reason may have.
func (v *view) warnBlocked(message string) {
	notes := v.state.Notes
	if len(notes) > 0 && notes[0].Reason == deploymentBlocked {
		notes[0].Message += "; also, " + message
		return
	}
	v.state.Notes = slices.Insert(notes, 0, warning(deploymentBlocked, message))
}

func describeStuck(job backend.Job, obstacles []obstacle, remedy string) string {
	d := job.Deployment
	deadline := "it has no deadline until a replica is placed"
	if !d.Deadline.IsZero() {
		deadline = "its progress deadline is " + d.Deadline.UTC().Format(time.RFC3339)
	}
	advice := waysOut(obstacles, remedy)
	if !job.History.IsProven() && slices.ContainsFunc(obstacles, func(o obstacle) bool { return len(o.unready) > 0 }) {
		advice = fmt.Sprintf("it rolls out a release that has yet to run well: deploy a fix, or end it with `nomad deployment fail %.8s` and revert", d.ID)
	}
	message := fmt.Sprintf("deployment %.8s cannot end, nor another scale begin, while %s; %s; %s", d.ID, describeObstacles(obstacles), deadline, advice)
	if job.Stable {
		message += fmt.Sprintf("; `nomad deployment fail %.8s` lets one scale through, and reverts nothing", d.ID)
	}
	return message
}

// avoidSticking holds back the scale-downs that would open a deployment which hpad could not get past.
// That would keep every group from growing, to save a few replicas.
func (v *view) avoidSticking(group string, own []member, obstacles []obstacle, remedy string) {
	deadline, _ := progressDeadline(v.job)
	sticking := targets.Unsafe{Max: v.state.Count - 1}
	// A group can shed its own obstacle, by shrinking to its ready replicas.
	if len(obstacles) == 1 && obstacles[0].group.Name == group {
		sticking.Min = count(own, member.serves) + 1
	}
	if sticking.Min > sticking.Max {
		return
	}
	sticking.Why = fmt.Sprintf("a scale-down would open a deployment that blocks every scale of the job until its progress deadline, %s later, since %s; %s",
		deadline, describeObstacles(obstacles), waysOut(obstacles, remedy))
	v.warnBlocked(sticking.Why)
	if costly := v.state.Unsafe; costly != nil {
		sticking.Min = min(sticking.Min, costly.Min)
		sticking.Why = costly.Why + "; also, " + sticking.Why
	}
	v.state.Unsafe = &sticking
}

// progressDeadline returns the longest of the groups that take part in deployments, and false if none does.
func progressDeadline(job backend.Job) (longest time.Duration, found bool) {
	for _, group := range job.Groups {
		if group.Update != nil && group.Count > 0 {
			longest = max(longest, group.Update.ProgressDeadline)
			found = true
		}
	}
	return longest, found
}

// judgeFailure deals with a failed deployment of a sound release. Nomad places and replaces no replica of
// the job until it has a new version, even once there is room, so hpad follows a timeout of its own with one.
func (v *view) judgeFailure(obstacles []obstacle, mayBypass bool, now time.Time) {
	d := v.job.Deployment
	if !d.HasFailed() || !slices.ContainsFunc(obstacles, obstacle.lacksReplicas) {
		return
	}
	message := fmt.Sprintf("deployment %.8s has failed, so Nomad places no replica until the next scale, and %s", d.ID, describeObstacles(obstacles))
	if !v.job.IsOwnDeployment() || !d.TimedOut {
		v.warnBlocked(message + "; to try again, scale a group to its present count with `nomad job scale`")
		return
	}
	due := d.Deadline
	if !mayBypass {
		// The next deployment may block every scale again, so the job first gets as long without one.
		wait, _ := progressDeadline(v.job)
		due = due.Add(wait)
		v.warnBlocked(message + "; hpad tries again after " + due.UTC().Format(time.RFC3339))
	}
	// A group at 0 leaves this to the others, or its scaling event would hide who set that count.
	v.needsRenewal = !now.Before(due) && v.state.Count > 0 && v.state.Disabled == ""
}

// renew scales to the present count. It lets one sync pass first, since any other scale does as well.
func (t *target) renew(ctx context.Context) {
	if !t.seen.needsRenewal {
		return
	}
	failed := t.seen.job.Deployment.ID
	if t.dueRenewal != failed {
		t.dueRenewal = failed
		return
	}
	reason := fmt.Sprintf("deployment %.8s failed before every replica was placed, so the count is set again", failed)
	err := t.job.Scale(ctx, t.seen.job, backend.Change{Group: t.group, Count: t.seen.state.Count, Reason: reason})
	t.renewalErr = nil
	if !errors.Is(err, targets.ErrConflict) {
		t.renewalErr = err
	}
}
