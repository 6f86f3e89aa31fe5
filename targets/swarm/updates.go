package swarm

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

// updateLag is how long a new spec may be there before the swarm says that it is rolling it out.
const updateLag = 2 * time.Second

// busy says why a scale would disturb an update. Swarm accepts a scale at any time, but treats it as a
// new update: it forgets the failures so far, and which spec to roll back to.
func busy(service swarm.Service, release releaseHealth, now time.Time) string {
	switch update := service.UpdateStatus; {
	case update == nil && changedTasks(service) && now.Sub(service.UpdatedAt).Abs() < updateLag:
		return "the service has just been updated"
	case update == nil:
	case update.State == swarm.UpdateStateUpdating:
		return "a rolling update is under way"
	case update.State == swarm.UpdateStateRollbackStarted:
		return "a rollback is under way"
	// Swarm watches an update's last task for only 5 s by default.
	case update.CompletedAt != nil && !release.proven && now.Sub(*update.CompletedAt).Abs() < backend.ProvingTime:
		return fmt.Sprintf("the new release has yet to run for %s", backend.ProvingTime)
	}
	return ""
}

// failureNote warns of a failed update or release, which blocks scaling until a person acts. It returns nil if there is none.
func failureNote(service swarm.Service, tasks []backend.Task, release releaseHealth) *targets.Note {
	update := service.UpdateStatus
	remedy := "deploy a fix, or the release before it"
	// After any other update, a rollback would not lead to the release before.
	if changedTasks(service) && (update == nil || update.State != swarm.UpdateStateRollbackPaused) {
		remedy = fmt.Sprintf("deploy a fix, or run `docker service rollback %s`", service.Spec.Name)
	}
	switch {
	// Swarm never clears a pause, even once no task is left to replace and the new tasks run well.
	case isPaused(update) && (!release.steady || hasOlderTasks(service, tasks)):
		return &targets.Note{Reason: "UpdatePaused", Warning: true,
			Message: fmt.Sprintf("a scale would resume an update that failed (%s): %s", update.Message, remedy)}
	// With `failure_action: continue`, or after someone's scale, only the tasks show that the update failed.
	case release.crash != nil && !release.proven:
		return &targets.Note{Reason: "FailedRelease", Warning: true,
			Message: fmt.Sprintf("no task of the service's release has run well (%.200s), so hpad adds none: %s", release.crash.Status.Err, remedy)}
	}
	return nil
}

func isPaused(update *swarm.UpdateStatus) bool {
	return update != nil && (update.State == swarm.UpdateStatePaused || update.State == swarm.UpdateStateRollbackPaused)
}

// hasOlderTasks reports whether the service's update has tasks left to replace.
func hasOlderTasks(service swarm.Service, tasks []backend.Task) bool {
	began := service.UpdateStatus.StartedAt
	return slices.ContainsFunc(tasks, func(t backend.Task) bool {
		return t.Wanted() && (began == nil || t.CreatedAt.Before(*began) || !sameRelease(t.Spec, service.Spec.TaskTemplate))
	})
}

// hasOtherRelease reports whether any scale would replace the tasks of another release, or end the way back to one.
func hasOtherRelease(service swarm.Service, tasks []backend.Task) bool {
	return service.UpdateStatus != nil || changedTasks(service) || slices.ContainsFunc(tasks, func(t backend.Task) bool {
		return t.Wanted() && !sameRelease(t.Spec, service.Spec.TaskTemplate)
	})
}

func hasFailedOrRolledBack(service swarm.Service) bool {
	update := service.UpdateStatus
	return update != nil && update.State != swarm.UpdateStateUpdating && update.State != swarm.UpdateStateCompleted
}

// isRollback reports whether an update restored the previous spec, which includes the previous count.
func isRollback(update *swarm.UpdateStatus) bool {
	return update != nil && slices.Contains([]swarm.UpdateState{
		swarm.UpdateStateRollbackStarted, swarm.UpdateStateRollbackPaused, swarm.UpdateStateRollbackCompleted,
	}, update.State)
}

// deploy is nil unless the last update brought a new release or came from a stack's file, and was not rolled back.
// Any other change of the count may be a person's.
func deploy(service swarm.Service, count int) *targets.Deploy {
	if isRollback(service.UpdateStatus) || count == 0 || (!changedTasks(service) && !redeployed(service)) {
		return nil
	}
	before, err := countOf(service.PreviousSpec.Mode)
	if err != nil {
		return nil
	}
	return &targets.Deploy{Replaced: &before, RunningSince: service.CreatedAt, Prevention: "to keep the count, deploy with the present one as deploy.replicas; to stay at the file's, use `hpad pause`"}
}

// redeployed reports whether a stack deploy has followed hpad's scale. It detects a deploy that changed nothing but the count.
func redeployed(service swarm.Service) bool {
	return service.PreviousSpec != nil && service.PreviousSpec.Labels[backend.ScaledLabel] != "" && service.Spec.Labels[backend.ScaledLabel] == ""
}

func changedTasks(service swarm.Service) bool {
	return service.PreviousSpec != nil && !reflect.DeepEqual(service.PreviousSpec.TaskTemplate, service.Spec.TaskTemplate)
}
