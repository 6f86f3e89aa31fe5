package nomad

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// errUnproven means that a bypass might do harm, so the scale waits as it would without one.
var errUnproven = errors.New("it cannot be bypassed safely")

// Bypass is a way past the open deployment of hpad's own scale. Neither way stops an allocation.
type Bypass int

const (
	// NoBypass waits for the deployment to end.
	NoBypass Bypass = iota
	// ByFailing fails the deployment, as its deadline would, and then scales. The job stays stable.
	ByFailing
	// ByRegistering submits the job again with the new count, which cancels the deployment.
	ByRegistering
)

// mayBeReplaced reports whether the open deployment, if there is one, does nothing but follow a scale of hpad's.
func (j Job) mayBeReplaced() bool {
	d := j.Deployment
	if j.multiregion || !d.IsOpen() {
		return !j.multiregion
	}
	// The first replicas of a release that was deployed at a count of 0 are its rollout.
	isRollout := d.hasCanaries || (!j.History.IsProven() && !d.allHealthy)
	return j.IsOwnDeployment() && d.Status == api.DeploymentStatusRunning && !isRollout
}

// bypassWith picks a way that auto_revert cannot turn into a revert. A stable version's failure reverts nothing,
// so it may be failed. A registered version is not stable, so that way would expose a stable job to one.
func (j Job) bypassWith(allowed rights) Bypass {
	switch {
	case !j.mayBeReplaced():
		return NoBypass
	case allowed.fail && j.Stable:
		return ByFailing
	case allowed.register && (!j.Stable || !j.autoReverts()):
		return ByRegistering
	}
	return NoBypass
}

// EarlyBypass returns the way for a scale-up to get past a deployment that is not stuck.
func (t *Tracker) EarlyBypass(job Job) Bypass {
	return job.bypassWith(rights{register: value(t.backend.bypass)})
}

// StuckBypass returns the way past a stuck deployment: the open one, or else one that a scale would open.
// If there is none, remedy says what would give hpad one, and is "" if nothing would.
func (t *Tracker) StuckBypass(ctx context.Context, job Job) (way Bypass, remedy string) {
	if !job.mayBeReplaced() {
		return NoBypass, ""
	}
	if setting := t.backend.bypass; setting != nil && !*setting {
		return NoBypass, "remove bypass_deployments = false from the agent's nomad block"
	}
	if way = job.bypassWith(t.rights(ctx)); way != NoBypass {
		return way, ""
	}
	capability := "submit-job"
	if job.Stable {
		capability = "fail-deployment (before Nomad 1.11.2, submit-job)"
	}
	return NoBypass, fmt.Sprintf("give hpad's token the capability %s in namespace %q", capability, t.id.Namespace)
}

// bypass writes a change past the job's open deployment.
func (t *Tracker) bypass(ctx context.Context, job Job, change Change) error {
	// Someone may just have paused it.
	latest, err := t.latestDeployment(ctx, job.Spec)
	if err != nil {
		return err
	}
	if !latest.IsOpen() {
		return t.scale(ctx, job.Spec, change)
	}
	if job.Deployment = latest; !job.mayBeReplaced() {
		return errUnproven
	}

	change.Reason += fmt.Sprintf("; set to %d past deployment %.8s", change.Count, latest.ID)
	if change.Bypass == ByRegistering {
		return t.register(ctx, job.Spec, change)
	}
	if _, _, err := t.backend.client.Deployments().Fail(latest.ID, write(ctx, t.id.Namespace)); err != nil && !says(err, alreadyEnded) {
		return err
	}
	return t.scale(ctx, job.Spec, change)
}

func (t *Tracker) register(ctx context.Context, spec Spec, change Change) error {
	job, err := t.rawJob(ctx)
	if err != nil {
		return err
	}
	if err := job.setCount(change.Group, change.Count); err != nil {
		return err
	}
	request := registration{Job: job, Diff: true, EnforceIndex: true, JobModifyIndex: spec.Index}
	plan, err := t.plan(ctx, request)
	if err != nil {
		return err
	}
	// Nomad's own comparison is the proof that the round trip has lost nothing.
	if plan.Diff == nil || isRelease(*plan.Diff) {
		return fmt.Errorf("%w: registering the job again would change more than the count", errUnproven)
	}
	options := write(ctx, t.id.Namespace)
	if _, err := t.backend.client.Raw().Write(t.path(), request, new(api.JobRegisterResponse), options); err != nil {
		return err
	}
	// A registration leaves no scaling event. The count is set, so a note that is lost is no failure.
	_, _, _ = t.backend.client.Jobs().Scale(t.id.Name, change.Group, nil, messagePrefix+change.Reason, false, signature(spec, change.Count), options)
	return nil
}

func (t *Tracker) path() string { return "/v1/job/" + url.PathEscape(t.id.Name) }

func (t *Tracker) rawJob(ctx context.Context) (job object, err error) {
	_, err = t.backend.client.Raw().Query(t.path(), &job, query(ctx, t.id.Namespace))
	return job, err
}

func (t *Tracker) plan(ctx context.Context, request registration) (plan api.JobPlanResponse, err error) {
	_, err = t.backend.client.Raw().Write(t.path()+"/plan", request, &plan, write(ctx, t.id.Namespace))
	return plan, err
}

// object keeps the fields that are newer than our client.
type object map[string]json.RawMessage

// registration is the request for a plan too.
type registration struct {
	Job            object
	Diff           bool
	EnforceIndex   bool
	JobModifyIndex uint64
}

func (job object) setCount(group string, count int) (err error) {
	var groups []object
	if err := json.Unmarshal(job["TaskGroups"], &groups); err != nil {
		return err
	}
	for _, g := range groups {
		var name string
		if json.Unmarshal(g["Name"], &name) == nil && name == group {
			g["Count"] = json.RawMessage(strconv.Itoa(count))
		}
	}
	delete(job, "VersionTag") // that names the version which it was read from
	job["TaskGroups"], err = json.Marshal(groups)
	return err
}
