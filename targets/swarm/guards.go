package swarm

import (
	"context"
	"fmt"
	"regexp"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

// Option changes a target's defaults.
type Option func(*target)

// AllowSharedVolumes says whether tasks may share a writable mount where their image keeps its data.
func AllowSharedVolumes(allow bool) Option {
	return func(t *target) { t.allowSharedVolumes = allow }
}

// applyGuards disables a service whose labels forbid scaling, and caps one whose tasks would share their data.
func (t *target) applyGuards(ctx context.Context, service swarm.Service, tasks []backend.Task, state *targets.State) error {
	task := service.Spec.TaskTemplate.ContainerSpec
	if task == nil {
		return nil
	}
	// A stack file has two places for labels. This label only prevents scaling, so it counts in either place.
	for _, labels := range []map[string]string{service.Spec.Labels, task.Labels} {
		if forbidden := backend.Forbids(labels); forbidden != "" {
			state.Disabled = forbidden
			t.hasEndedTasks = false // Maintain would replace them by changing the count
			return nil
		}
	}
	shared := sharedMounts(task.Mounts)
	if t.allowSharedVolumes || len(shared) == 0 {
		return nil
	}
	volumes, err := t.service.ImageVolumes(ctx, task.Image, tasks)
	if setting := backend.SharedData(shared, volumes); setting != "" {
		state.Bounds = &scaler.Bounds{Max: max(state.Count, 1), Origin: setting}
		state.Notes = append(state.Notes, targets.Note{Reason: "SharedVolume", Warning: true,
			Message: fmt.Sprintf("%s allows no more tasks: %s", setting, backend.SharingFix)})
	}
	return err
}

// sharedMounts returns the targets of the writable mounts that two tasks on one node would share.
func sharedMounts(mounts []mount.Mount) (shared []string) {
	for _, m := range mounts {
		if !m.ReadOnly && m.Source != "" && !perTask.MatchString(m.Source) {
			shared = append(shared, m.Target)
		}
	}
	return shared
}

// perTask matches a template such as data-{{.Task.Slot}}, which gives each task a volume of its own.
var perTask = regexp.MustCompile(`\{\{[^}]*\.Task\.`)
