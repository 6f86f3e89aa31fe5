package docker

import (
	"context"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
)

// Run is what the events have shown of a container's latest run, and no inspection shows.
// It is empty for a run that ended before hpad began to listen.
type Run struct {
	// Signals counts the signals that anyone sent, except for the kill that ends a grace period.
	Signals int
	// ExitCode is the code of the last run that ended. The engine forgets it when it restarts the container.
	ExitCode int

	// finished is set if that run ended by itself, with the code 0.
	finished bool
	// crashed is set if it failed with no signal from anyone.
	crashed bool
	killed  bool
	// ownStart is when hpad last began to start the container.
	ownStart time.Time
}

const sigkill = "9"

// RunOf returns what is known of a container's latest run.
func (b *Backend) RunOf(id string) Run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.runs[id]
}

// ClaimStart is called before hpad starts a stopped container, so that it does not mistake the start for someone else's.
func (b *Backend) ClaimStart(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	run := b.runs[id]
	run.ownStart = time.Now()
	b.runs[id] = run
}

// IsOwnStart reports whether the container's present run began with a start that hpad claimed.
func (r Run) IsOwnStart(c Container) bool {
	return c.FinishedAt().Before(r.ownStart)
}

// ProjectContainers returns the containers of all of a project's services, in any state.
func (b *Backend) ProjectContainers(ctx context.Context, project string) ([]Container, error) {
	return b.inspectAll(ctx, container.ListOptions{All: true, Filters: labelFilter(project, ServiceLabel)})
}

// recordRun must be called with b.mu held.
func (b *Backend) recordRun(event events.Message) {
	id := event.Actor.ID
	attributes := event.Actor.Attributes
	run := b.runs[id]
	switch event.Action {
	case events.ActionStart:
		run = Run{ExitCode: run.ExitCode, finished: run.finished, ownStart: run.ownStart}
	case events.ActionKill:
		if attributes["signal"] == sigkill {
			run.killed = true
		} else {
			run.Signals++
		}
	case events.ActionDie:
		run.ExitCode, _ = strconv.Atoi(attributes["exitCode"])
		run.finished = run.ExitCode == 0 && run.Signals == 0 && !run.killed
		run.crashed = run.ExitCode != 0 && run.Signals == 0 && !run.killed
	case events.ActionDestroy, podmanRemove:
		delete(b.runs, id)
		return
	default:
		return
	}
	b.runs[id] = run
}
