package docker

import (
	"context"
	"errors"
	"math"
	"net/url"
	"path"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
)

// Podman speaks Docker's API, but it has states and events of its own. This file puts them in Docker's terms.

// libpod is the root of Podman's own API, which has what its version of Docker's lacks.
const libpod = "/v4.0.0/libpod"

const (
	// podmanStopping is the state between a stop's signal and the exit. No event tells of it.
	podmanStopping = "stopping"
	// podmanStopped is the state between the exit and the clean-up or restart that follows.
	podmanStopped = "stopped"
	// podmanRemove is the event that Docker calls destroy.
	podmanRemove events.Action = "remove"
)

// OnPodman reports whether the container is Podman's, which gives this name to any runtime.
func (c Container) OnPodman() bool { return c.HostConfig != nil && c.HostConfig.Runtime == "oci" }

// pastRemovals repeats a read that the engine failed at. Podman does if a container is removed while it is read.
func pastRemovals[T any](read func() (T, error)) (T, error) {
	const tries, pause = 4, 100 * time.Millisecond
	for try := 1; ; try++ {
		reply, err := read()
		if try == tries || !errdefs.IsInternal(err) {
			return reply, err
		}
		time.Sleep(pause)
	}
}

// translateState converts a container's state from Podman's terms to Docker's. At is when Podman was asked.
func (b *Backend) translateState(ctx context.Context, c *Container, at time.Time) error {
	state := c.State
	// Podman has no status until the first check, and none at all for a check that is turned off.
	if state.Health != nil && state.Health.Status != container.Healthy && state.Health.Status != container.Unhealthy {
		state.Health.Status = container.Starting
	}
	if check := c.Config.Healthcheck; check != nil && len(check.Test) > 0 && check.Test[0] == "NONE" {
		state.Health = nil
	}

	switch state.Status {
	case podmanStopping:
		state.Status = container.StateRunning
		state.Running = true
		c.IsStopping = true
		b.recordStopOf(*c, at)
	case podmanStopped, container.StateExited:
		byRequest, err := b.wasStoppedByRequest(ctx, c.ID)
		if err != nil {
			return err
		}
		willRestart := state.Status == podmanStopped && !byRequest && c.restartsAfterExit()
		state.Status = container.StateExited
		if willRestart {
			state.Status = container.StateRestarting
			state.Running = true
			state.Restarting = true
		}
		if byRequest {
			c.Crashed = false
			c.FinishedLastRun = false
			b.recordStopOf(*c, c.FinishedAt())
		}
	}
	return nil
}

func (c Container) restartsAfterExit() bool {
	policy := c.HostConfig.RestartPolicy
	if policy.IsOnFailure() {
		return c.State.ExitCode != 0 && (policy.MaximumRetryCount == 0 || c.RestartCount < policy.MaximumRetryCount)
	}
	return !policy.IsNone()
}

// wasStoppedByRequest also returns true if a proxy in front of Podman forbids the call, since a stopped service must stay stopped.
func (b *Backend) wasStoppedByRequest(ctx context.Context, id string) (bool, error) {
	type inspection struct{ State *struct{ StoppedByUser bool } }
	found, err := pastRemovals(func() (found inspection, err error) {
		err = b.Client.get(ctx, url.URL{Path: path.Join(libpod, "containers", id, "json")}, &found)
		return found, err
	})
	if err != nil && !errdefs.IsPermissionDenied(err) && !errdefs.IsNotFound(err) {
		return false, err
	}
	return found.State == nil || found.State.StoppedByUser, nil
}

// recordStopOf records the stop of a container that was stopping, or had just stopped, at a time. Podman sends no event for the signal.
func (b *Backend) recordStopOf(c Container, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.retiring[c.ID] || at.Before(b.retired[c.ID]) {
		return
	}
	stop, known := b.stops[c.ID]
	if !known || stop.Signalled.Before(c.StartedAt()) {
		stop = Stop{Container: c.ID, Name: c.PlainName(), Project: c.Config.Labels[ProjectLabel], Signalled: at}
	}
	if !c.IsStopping {
		stop.ended = at
	}
	b.stops[c.ID] = stop
}

// Discard removes a container at once, with its anonymous volumes.
func (b *Backend) Discard(ctx context.Context, id string) error {
	// Podman would first wait for its grace period. A container that does not run refuses the kill, and needs none.
	if b.isPodman.Load() {
		_ = b.Client.ContainerKill(ctx, id, "KILL")
	}
	return b.Client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
}

// podmanStats asks Podman's own API. Its version of Docker's fails for a container with a memory reservation and no limit.
func (b *Backend) podmanStats(ctx context.Context, id string) (stats container.StatsResponse, err error) {
	var reply struct {
		Stats []struct{ SystemNano, CPUNano, MemUsage uint64 }
	}
	query := url.Values{"containers": {id}, "stream": {"false"}}
	if err := b.Client.get(ctx, url.URL{Path: path.Join(libpod, "containers/stats"), RawQuery: query.Encode()}, &reply); err != nil {
		return stats, err
	}
	if len(reply.Stats) != 1 || reply.Stats[0].SystemNano == 0 || reply.Stats[0].SystemNano > math.MaxInt64 {
		return stats, errors.New("the engine has no stats for the container: it has just stopped, or it has no cgroup")
	}
	figures := reply.Stats[0]
	stats.Read = time.Unix(0, int64(figures.SystemNano))
	stats.CPUStats.CPUUsage.TotalUsage = figures.CPUNano
	stats.MemoryStats.Usage = figures.MemUsage
	return stats, nil
}
