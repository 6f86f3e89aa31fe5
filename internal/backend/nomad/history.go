package nomad

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// eventLag covers the moment between a scale's new version and its event, which Nomad writes last.
const eventLag = 250 * time.Millisecond

// History is the versions that Nomad still has of a job, newest first.
type History struct {
	Versions []Version
	// scales has each group's last scale. It is left out if the versions show that no count was lowered.
	scales map[string]scale
}

// Version is one version of a job.
type Version struct {
	Number uint64
	// Release is 0 for the current one, and one more for each before it. The versions of a release differ only in their counts.
	Release int
	Tag     string
	Stopped bool

	index  uint64
	failed bool
	counts map[string]int
}

type scale struct {
	count int
	index uint64
}

// Replaced returns the highest count that a group has had since its last scale, stop or failed rollout.
// One above its present count was lowered by a deploy.
func (h History) Replaced(group string) (highest int) {
	last := h.scales[group]
	for _, v := range h.Versions {
		// The deployment of a scale can fail too, and that is no rollout.
		if !v.Stopped && v.index < last.index {
			break
		}
		if v.Stopped || v.failed {
			return highest
		}
		highest = max(highest, v.counts[group])
	}
	return max(highest, last.count)
}

// isWhole is false once Nomad has dropped a version.
func (h History) isWhole() bool {
	return len(h.Versions) == 0 || uint64(len(h.Versions)) > h.Versions[0].Number
}

func (h History) hasLowered(groups []Group) bool {
	return slices.ContainsFunc(groups, func(g Group) bool { return h.Replaced(g.Name) > g.Count })
}

// fetchHistory asks for no more than it takes to rule out a reset.
func (t *Tracker) fetchHistory(ctx context.Context, spec Spec) (h History, err error) {
	if spec.version == 0 {
		return h, nil
	}
	jobs := t.backend.client.Jobs()
	versions, diffs, _, err := jobs.Versions(t.id.Name, true, query(ctx, t.id.Namespace))
	if h.Versions = newVersions(versions, diffs); err != nil || (h.isWhole() && !h.hasLowered(spec.Groups)) {
		return h, err
	}
	if h.scales, err = t.fetchScales(ctx, spec); err != nil || !h.hasLowered(spec.Groups) {
		return h, err
	}
	time.Sleep(eventLag)
	if h.scales, err = t.fetchScales(ctx, spec); err != nil {
		return h, err
	}
	deployments, _, err := jobs.Deployments(t.id.Name, false, query(ctx, t.id.Namespace))
	for i, v := range h.Versions {
		h.Versions[i].failed = slices.ContainsFunc(deployments, func(d *api.Deployment) bool {
			return d.JobVersion == v.Number && d.JobCreateIndex == spec.createIndex && d.Status == api.DeploymentStatusFailed
		})
	}
	return h, err
}

func (t *Tracker) fetchScales(ctx context.Context, spec Spec) (map[string]scale, error) {
	status, _, err := t.backend.client.Jobs().ScaleStatus(t.id.Name, query(ctx, t.id.Namespace))
	scales := map[string]scale{}
	for name, group := range value(status).TaskGroups {
		// They come newest first. One with no count is only a note.
		if i := slices.IndexFunc(group.Events, func(e api.ScalingEvent) bool { return e.Count != nil && e.CreateIndex > spec.createIndex }); i >= 0 {
			scales[name] = scale{int(*group.Events[i].Count), group.Events[i].CreateIndex}
		}
	}
	return scales, err
}

// newVersions takes a diff from each version to the one before.
func newVersions(jobs []*api.Job, diffs []*api.JobDiff) []Version {
	versions, release := make([]Version, len(jobs)), 0
	for i, job := range jobs {
		versions[i] = Version{
			Number: value(job.Version), Release: release, Tag: value(job.VersionTag).Name, Stopped: value(job.Stop),
			index: value(job.JobModifyIndex), counts: map[string]int{},
		}
		for _, group := range job.TaskGroups {
			versions[i].counts[value(group.Name)] = value(group.Count)
		}
		if i < len(diffs) && isRelease(value(diffs[i])) {
			release++
		}
	}
	return versions
}

// isRelease reports whether more changed than a scale, a stop or a start changes.
func isRelease(diff api.JobDiff) bool {
	return changes(diff.Fields, diff.Objects) || slices.ContainsFunc(diff.TaskGroups, func(group *api.TaskGroupDiff) bool {
		return changes(group.Fields, group.Objects) || slices.ContainsFunc(group.Tasks, func(task *api.TaskDiff) bool { return task.Type != unchanged })
	})
}

const unchanged = "None"

func changes(fields []*api.FieldDiff, objects []*api.ObjectDiff) bool {
	return cmp.Or(
		slices.ContainsFunc(fields, func(f *api.FieldDiff) bool { return f.Type != unchanged && f.Name != "Count" && f.Name != "Stop" }),
		slices.ContainsFunc(objects, func(o *api.ObjectDiff) bool { return o.Type != unchanged && o.Name != "Scaling" }))
}
