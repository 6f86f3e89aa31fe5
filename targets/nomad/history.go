package nomad

import (
	"fmt"

	backend "hpad/internal/backend/nomad"
	"hpad/targets"
)

// deploy returns nil unless a version that no scale made has lowered the group's count.
func deploy(history backend.History, group backend.Group) *targets.Deploy {
	replaced := history.Replaced(group.Name)
	if replaced <= group.Count {
		return nil
	}
	return &targets.Deploy{Replaced: &replaced, Prevention: "to keep the count, deploy with `nomad job run -preserve-counts`"}
}

// failedRelease says why a job whose current release failed to roll out is not scaled. It returns "" for any other job.
func failedRelease(job backend.Job) string {
	failed, found := job.FailedRelease()
	if !found {
		return ""
	}
	advice := "run a new release"
	if stable, found := job.History.LastStable(); found {
		advice = fmt.Sprintf("go back with `nomad job revert JOB %d`, or run a new release", stable.Number)
	}
	return fmt.Sprintf("a revert or a new release is needed: the rollout of version %d failed, and any scale would start it again; %s", failed.Number, advice)
}

// rollbackNotes warns when scales damage the job's history and hpad cannot prevent it. Each scale is a new job version.
func rollbackNotes(history backend.History, tagging backend.Tagging) (notes []targets.Note) {
	if tagging.Configured && tagging.Err != nil {
		notes = append(notes, warning("FailedTagRelease", fmt.Sprintf("nomad.tag_releases is set, but tagging failed: %v", tagging.Err)))
	}
	if copies := history.CopiedTags(); len(copies) > 0 && tagging.Err != nil {
		notes = append(notes, warning("VersionsPileUp", fmt.Sprintf(
			"each scale copies the version tag %q, Nomad never drops a version that has a tag, and hpad cannot remove the copies: %v; "+
				"each `nomad job tag unset -name NAME JOB` removes the newest one", copies[0], tagging.Err)))
	}
	if last, left, found := history.ExpiringRelease(); found && (!tagging.On || tagging.Err != nil) {
		cause := "nomad.tag_releases is 0"
		if tagging.On {
			cause = tagging.Err.Error()
		}
		notes = append(notes, warning("RollbackAtRisk", fmt.Sprintf(
			"each scale is a job version, and %d more will put the previous release, version %d, out of reach of `nomad job revert`, "+
				"since hpad cannot tag it: %s; otherwise raise job_tracked_versions on the servers, or "+
				"give it a version tag with `nomad job tag apply -version %[2]d -name NAME JOB`, which hpad sees within a minute", left, last.Number, cause)))
	}
	return notes
}
