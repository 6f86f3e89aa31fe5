package compose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/workload"
)

// hookTimeout ends the wait for a pre_stop hook that hangs. Compose itself would wait for ever.
const hookTimeout = 15 * time.Minute

// killedExitCode is 128 plus the number of SIGKILL.
const killedExitCode = 137

// afterStop is what becomes of a container once it has stopped.
type afterStop bool

const (
	removeAfterStop afterStop = true
	keepAfterStop   afterStop = false
)

// shrink starts to stop all but count containers, and does not wait for them.
func (t *target) shrink(s *service, count int) error {
	if err := s.definition.PreStop.Err; err != nil {
		return err
	}
	mostUseful := slices.SortedFunc(slices.Values(s.members), func(a, b backend.Container) int {
		return cmp.Or(usefulness(b)-usefulness(a), a.Number()-b.Number())
	})
	for i, c := range mostUseful {
		switch {
		case i < count:
		case i == 0: // without any container, there would be nothing to come back from
			t.retire(s, c, keepAfterStop)
		default:
			t.retire(s, c, removeAfterStop)
		}
	}
	return nil
}

func usefulness(c backend.Container) int {
	switch {
	case !c.Up():
		return 0
	case c.State.Restarting, c.State.Health != nil && c.State.Health.Status == container.Unhealthy:
		return 1
	case !healthy(c):
		return 2
	}
	return 3
}

// retire stops a container in the background. It outlives the sync and the policy, since a container
// left half stopped would count as a replica again.
func (t *target) retire(s *service, c backend.Container, then afterStop) {
	if then == keepAfterStop {
		t.engine.Park(t.id, c)
	}
	t.engine.Retire(c.ID, func() {
		err := t.stop(s, c)
		if err == nil && then == removeAfterStop {
			err = t.remove(s, c)
		}
		// Not found and conflict mean that someone else removed it first.
		if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
			t.listener.Warn("FailedRemove", fmt.Sprintf("%s counts as a replica again: %v", c.PlainName(), err))
		}
	})
}

func (t *target) stop(s *service, c backend.Container) error {
	if c.State.Status == container.StateRunning {
		ctx, cancel := context.WithTimeout(context.Background(), hookTimeout)
		defer cancel()
		if err := t.engine.RunHooks(ctx, c.ID, s.definition.PreStop.Value); err != nil {
			t.listener.Warn("FailedPreStopHook", fmt.Sprintf("%s is stopped all the same: %v", c.PlainName(), err))
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), max(c.Grace(), 0)+time.Minute)
	defer cancel()
	began := time.Now()
	// With no options, the engine uses the container's own signal and grace period.
	if err := t.engine.Client.ContainerStop(ctx, c.ID, container.StopOptions{}); err != nil {
		return err
	}
	stopped, err := t.engine.Client.ContainerInspect(ctx, c.ID)
	if err == nil && c.Grace() > 0 && time.Since(began) >= c.Grace() && stopped.State.ExitCode == killedExitCode {
		t.listener.Warn(workload.ForcedKill, fmt.Sprintf("%s was killed, because it still ran %s after %s; handle the signal, or raise stop_grace_period",
			c.PlainName(), c.Grace(), cmp.Or(c.Config.StopSignal, "SIGTERM")))
	}
	return err
}

func (t *target) remove(s *service, c backend.Container) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if err := t.engine.Client.ContainerRemove(ctx, c.ID, container.RemoveOptions{Force: true, RemoveVolumes: true}); err != nil {
		return err
	}
	for _, m := range c.HostConfig.Mounts {
		// Without the files, it could be a volume that the user attached by that name.
		if s.unreadable != nil || !s.isInherited(m) {
			continue
		}
		// A conflict means that another container still uses it.
		if err := t.engine.Client.VolumeRemove(ctx, m.Source, false); err != nil && !errdefs.IsConflict(err) && !errdefs.IsNotFound(err) {
			t.listener.Warn("FailedRemove", fmt.Sprintf("the anonymous volume %s of %s is left: %v", m.Source, c.PlainName(), err))
		}
	}
	return nil
}
