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

// busy says why a scale would disturb an update. Swarm accepts one at any time, but takes it for the
// start of another update: it forgets the failures so far, and which spec to roll back to.
func busy(service swarm.Service, tasks []backend.Task, now time.Time) string {
	switch update := service.UpdateStatus; {
	case update == nil && changedTasks(service) && now.Sub(service.UpdatedAt).Abs() < updateLag:
		return "the service has just been updated"
	case update == nil:
	case update.State == swarm.UpdateStateUpdating:
		return "a rolling update is under way"
	case update.State == swarm.UpdateStateRollbackStarted:
		return "a rollback is under way"
	}
	return paused(service, tasks)
}

// paused is empty once a paused update has no task left to replace, since its status then stays for good.
func paused(service swarm.Service, tasks []backend.Task) string {
	update := service.UpdateStatus
	if update == nil || (update.State != swarm.UpdateStatePaused && update.State != swarm.UpdateStateRollbackPaused) {
		return ""
	}
	if !slices.ContainsFunc(tasks, func(t backend.Task) bool {
		return t.Wanted() && (update.StartedAt == nil || t.CreatedAt.Before(*update.StartedAt))
	}) {
		return ""
	}
	return fmt.Sprintf("a scale would resume an update that failed (%s): deploy a fix, or run `docker service rollback %s`", update.Message, service.Spec.Name)
}

// pauseNote warns of the one kind of busy that does not end by itself.
func pauseNote(service swarm.Service, tasks []backend.Task) []targets.Note {
	if why := paused(service, tasks); why != "" {
		return []targets.Note{{Reason: "UpdatePaused", Warning: true, Message: why}}
	}
	return nil
}

// deploy is nil unless the last update brought a new release or came from a stack's file, and has not failed.
// Any other change of the count may be a person's.
func deploy(service swarm.Service, count int) *targets.Deploy {
	update := service.UpdateStatus
	failed := update != nil && update.State != swarm.UpdateStateUpdating && update.State != swarm.UpdateStateCompleted
	if failed || count == 0 || (!changedTasks(service) && !redeployed(service)) {
		return nil
	}
	before, err := countOf(service.PreviousSpec.Mode)
	if err != nil {
		return nil
	}
	return &targets.Deploy{Replaced: &before, RunningSince: service.CreatedAt, Prevention: "to keep the count, deploy with the present one as deploy.replicas; to stay at the file's, use `hpad pause`"}
}

// redeployed finds the deploy of a stack in the services that it left as they were, but for their count.
func redeployed(service swarm.Service) bool {
	return service.PreviousSpec != nil && service.PreviousSpec.Labels[backend.ScaledLabel] != "" && service.Spec.Labels[backend.ScaledLabel] == ""
}

func changedTasks(service swarm.Service) bool {
	return service.PreviousSpec != nil && !reflect.DeepEqual(service.PreviousSpec.TaskTemplate, service.Spec.TaskTemplate)
}
