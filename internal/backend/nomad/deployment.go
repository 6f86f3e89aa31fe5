package nomad

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Deployment is the rollout of one version of a job. Its methods accept nil.
type Deployment struct {
	ID, Status  string
	CreateIndex uint64
	// Deadline is when Nomad fails it unless it makes progress. It is zero until a group has had a replica placed.
	Deadline time.Time
	// TimedOut is set if the deployment failed by missing its deadline.
	TimedOut bool

	version     uint64
	hasCanaries bool
	// allHealthy is set if every replica that the deployment has placed is healthy.
	allHealthy bool
}

// IsOpen applies the test that Nomad's scale endpoint does.
func (d *Deployment) IsOpen() bool {
	ended := []string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}
	return d != nil && !slices.Contains(ended, d.Status)
}

// HasFailed reports whether it failed, by itself or by hand.
func (d *Deployment) HasFailed() bool { return d != nil && d.Status == api.DeploymentStatusFailed }

func newDeployment(d *api.Deployment) *Deployment {
	deployment := &Deployment{
		ID: d.ID, Status: d.Status, CreateIndex: d.CreateIndex, version: d.JobVersion, allHealthy: true,
		TimedOut: strings.Contains(d.StatusDescription, "progress deadline"),
	}
	for _, group := range d.TaskGroups {
		deployment.hasCanaries = deployment.hasCanaries || group.DesiredCanaries > 0
		deployment.allHealthy = deployment.allHealthy && group.HealthyAllocs >= group.PlacedAllocs
		deadline := group.RequireProgressBy
		isAwaited := group.HealthyAllocs < group.DesiredTotal && !deadline.IsZero()
		if isAwaited && (deployment.Deadline.IsZero() || deadline.Before(deployment.Deadline)) {
			deployment.Deadline = deadline
		}
	}
	return deployment
}

// fetchDeployment returns the job's deployment. Awaited is set if the version is not
// stable and the scheduler has yet to open its deployment.
func (t *Tracker) fetchDeployment(ctx context.Context, spec Spec) (d *Deployment, awaited bool, err error) {
	d, err = t.latestDeployment(ctx, spec)
	if err != nil || d != nil || spec.Stable || !spec.rollsOut() {
		return d, false, err
	}
	// The deployment is either still to come, or Nomad has garbage-collected it.
	evaluations, _, err := t.backend.client.Jobs().Evaluations(t.id.Name, query(ctx, t.id.Namespace))
	if err != nil {
		return nil, false, err
	}
	if slices.ContainsFunc(evaluations, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending && e.WaitUntil.IsZero() }) {
		return nil, true, nil
	}
	// The scheduler may have opened the deployment between the two calls.
	d, err = t.latestDeployment(ctx, spec)
	return d, false, err
}

// latestDeployment returns nil unless the job's latest deployment is open or belongs to the spec's version.
func (t *Tracker) latestDeployment(ctx context.Context, spec Spec) (d *Deployment, err error) {
	latest, _, err := t.backend.client.Jobs().LatestDeployment(t.id.Name, query(ctx, t.id.Namespace))
	if err != nil || latest == nil || latest.JobCreateIndex != spec.createIndex {
		return nil, err
	}
	if found := newDeployment(latest); found.IsOpen() || found.version == spec.version {
		d = found
	}
	return d, nil
}
