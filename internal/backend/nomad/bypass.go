package nomad

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// errUnproven means that a bypass might do harm, so the scale waits as it would without one.
var errUnproven = errors.New("it cannot be bypassed safely")

// mayBypass reports whether a deployment is provably of our own last write, and can be replaced without harm.
func (t *Tracker) mayBypass(d *api.Deployment, spec Spec) bool {
	if !t.backend.bypass || d == nil || d.Status != api.DeploymentStatusRunning || d.IsMultiregion {
		return false
	}
	// Unlike a scale's, a registered version is not stable. If its deployment failed, auto_revert would put back a lower count.
	isRisky := func(g *api.DeploymentState) bool { return g.AutoRevert || g.DesiredCanaries > 0 }
	own := t.ownVersion.Load()
	return spec.Index == own && d.JobSpecModifyIndex == own && !slices.ContainsFunc(slices.Collect(maps.Values(d.TaskGroups)), isRisky)
}

// isSettled reports whether a scale's deployment will have only the count to change. After a rollout that failed or
// was cut short, it goes on with that rollout.
func (t *Tracker) isSettled(ctx context.Context, spec Spec) bool {
	if spec.Index == t.ownVersion.Load() {
		return true
	}
	latest, _, err := t.backend.client.Jobs().LatestDeployment(t.id.Name, query(ctx, t.id.Namespace))
	return err == nil && latest != nil && latest.Status == api.DeploymentStatusSuccessful && latest.JobSpecModifyIndex == spec.Index
}

// bypass raises a count by registering the job again, which cancels the open deployment and stops no allocation.
func (t *Tracker) bypass(ctx context.Context, spec Spec, group string, count int, message string) error {
	jobs, raw, options := t.backend.client.Jobs(), t.backend.client.Raw(), write(ctx, t.id.Namespace)
	latest, _, err := jobs.LatestDeployment(t.id.Name, query(ctx, t.id.Namespace))
	if err != nil {
		return err
	}
	if !t.mayBypass(latest, spec) || !slices.ContainsFunc(spec.Groups, func(g Group) bool { return g.Name == group && g.Count < count }) {
		return errUnproven
	}
	path := "/v1/job/" + url.PathEscape(t.id.Name)
	var job object
	if _, err := raw.Query(path, &job, query(ctx, t.id.Namespace)); err != nil {
		return err
	}
	if err := job.setCount(group, count); err != nil {
		return err
	}

	request := registration{Job: job, Diff: true, EnforceIndex: true, JobModifyIndex: spec.Index}
	var plan api.JobPlanResponse
	if _, err := raw.Write(path+"/plan", request, &plan, options); err != nil {
		return err
	}
	// Nomad's own comparison is the proof that the round trip has lost nothing.
	if plan.Diff == nil || isRelease(*plan.Diff) {
		return fmt.Errorf("%w: registering the job again would change more than the count", errUnproven)
	}
	var reply api.JobRegisterResponse
	if _, err := raw.Write(path, request, &reply, options); err != nil {
		return err
	}
	t.ownVersion.Store(reply.JobModifyIndex)
	// A registration leaves no scaling event. The count is set, so a note that is lost is no failure.
	_, _, _ = jobs.Scale(t.id.Name, group, nil, fmt.Sprintf("%s; set to %d past deployment %.8s", message, count, latest.ID), false, nil, options)
	return nil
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
