package docker

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/swarm"
)

// ScaleLabel forbids all scaling of a service, unless its value is "true".
const ScaleLabel = "hpad.scale"

// Forbids says why labels forbid scaling, and "" if they do not. A misspelt value errs on the safe side.
func Forbids(labels map[string]string) string {
	if value, present := labels[ScaleLabel]; present && !strings.EqualFold(value, "true") {
		return fmt.Sprintf("the service has the label %s=%.20s, which forbids scaling", ScaleLabel, value)
	}
	return ""
}

// SharingFix tells the user how to scale a service whose replicas would share their data.
const SharingFix = "if the replicas are meant to share it, set allowSharedVolumes: true in the policy; otherwise make the mount read-only or anonymous"

// SharedData describes the first mount whose target lies at or under one of an image's volumes, and returns "" if there is none.
func SharedData(targets []string, volumes map[string]struct{}) string {
	for _, volume := range slices.Sorted(maps.Keys(volumes)) {
		for _, target := range slices.Sorted(slices.Values(targets)) {
			if strings.HasPrefix(path.Clean(target)+"/", path.Join("/", volume)+"/") {
				return fmt.Sprintf("the writable mount at %s, where the image keeps its data (VOLUME %s),", target, volume)
			}
		}
	}
	return ""
}

// ImageVolumes returns the paths that the service's image declares as a VOLUME.
// It returns nil if this engine has neither the image nor the container of one of the tasks.
func (s *SwarmService) ImageVolumes(ctx context.Context, image string, tasks []Task) (map[string]struct{}, error) {
	found, err := s.engine.Client.ImageInspect(ctx, image)
	switch {
	case err == nil && found.Config != nil:
		return found.Config.Volumes, nil
	case err != nil && !errdefs.IsNotFound(err) && !errdefs.IsPermissionDenied(err):
		return nil, fmt.Errorf("inspecting the image %s: %w", image, err)
	}
	for _, task := range tasks {
		if status := task.Status.ContainerStatus; status != nil && task.Status.State == swarm.TaskStateRunning {
			if c, err := s.engine.Client.ContainerInspect(ctx, status.ContainerID); err == nil {
				return c.Config.Volumes, nil
			}
		}
	}
	return nil, nil
}
