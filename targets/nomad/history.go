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

// rollbackNotes warn that scales, each of which is a version, are about to cost the job its way back.
func (t *target) rollbackNotes(history backend.History) (notes []targets.Note) {
	tagging, err := t.job.Tagging()
	if err != nil {
		notes = append(notes, targets.Note{Reason: "FailedTagRelease", Warning: true, Message: fmt.Sprintf("nomad.tag_releases is set, but tagging failed: %v", err)})
	}
	if last, left, found := history.Fading(); found && (!tagging || err != nil) {
		notes = append(notes, targets.Note{Reason: "RollbackAtRisk", Warning: true, Message: fmt.Sprintf(
			"each scale is a job version, and %d more will put the previous release, version %d, out of reach of `nomad job revert`: "+
				"raise job_tracked_versions on the servers, set tag_releases in the agent's nomad block, or "+
				"give it a version tag with `nomad job tag apply -version %[2]d -name NAME JOB`, which hpad sees within a minute", left, last.Number)})
	}
	return notes
}
