package docker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
)

const (
	// stopLinger is how long a stop still counts after its container has ended, since Compose takes a moment to go on to the next.
	stopLinger = 2 * time.Second
	// A container that still runs this long after a signal did not take it as a request to stop.
	stopRetention = 24 * time.Hour
	// The engine replays recent events, so a stop that began just before hpad connects is seen too.
	eventReplay = time.Minute
)

// reloadSignals are what operators send to running servers, by their numbers on Linux.
// Some images, such as HAProxy's and Apache's, have one of them as their stop signal.
var reloadSignals = map[string]string{"1": "HUP", "10": "USR1", "12": "USR2", "28": "WINCH"}

var stopSignals = map[string]string{"2": "INT", "3": "QUIT", "15": "TERM"}

// StopSignalName returns the name of the signal that stops the container. Podman shows it as a number.
func (c Container) StopSignalName() string {
	signal := cmp.Or(c.Config.StopSignal, "SIGTERM")
	if name := cmp.Or(reloadSignals[signal], stopSignals[signal]); name != "" {
		return "SIG" + name
	}
	return signal
}

// Stop is a signal that someone else sent to a container of a project.
type Stop struct {
	Container, Name, Project string
	Signalled                time.Time
	signal                   string
	ended                    time.Time
}

// Ends reports whether the signal asks a container with the given stop signal to stop, rather than to reload.
func (s Stop) Ends(stopSignal string) bool {
	name, isReload := reloadSignals[s.signal]
	return !isReload || stopSignal == s.signal || strings.TrimPrefix(strings.ToUpper(stopSignal), "SIG") == name
}

// Stops returns the containers of a project that someone else is stopping, or just did.
func (b *Backend) Stops(project string) []Stop {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgetOldStops()
	return slices.DeleteFunc(slices.Collect(maps.Values(b.stops)), func(s Stop) bool { return s.Project != project })
}

func (b *Backend) forgetOldStops() {
	maps.DeleteFunc(b.stops, func(_ string, s Stop) bool {
		return time.Since(s.Signalled) > stopRetention || (!s.ended.IsZero() && time.Since(s.ended) > stopLinger)
	})
	maps.DeleteFunc(b.retired, func(_ string, at time.Time) bool { return time.Since(at) > 2*eventReplay })
}

func (b *Backend) followEvents(ctx context.Context) {
	for {
		_ = b.readEvents(ctx) // each call to the engine reports an outage
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func (b *Backend) readEvents(ctx context.Context) error {
	// The stream has no deadline, so a call that has one first shows that the engine answers.
	pingCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := b.Client.Ping(pingCtx); err != nil {
		return err
	}
	if err := b.forgetMissedStops(pingCtx); err != nil {
		return err
	}
	options := events.ListOptions{
		Since: eventReplay.String(),
		Filters: filters.NewArgs(
			filters.Arg("type", string(events.ContainerEventType)),
			filters.Arg("event", string(events.ActionKill)), filters.Arg("event", string(events.ActionDie)),
			filters.Arg("event", string(events.ActionStart)), filters.Arg("event", string(events.ActionHealthStatus)),
			filters.Arg("event", string(events.ActionPause)), filters.Arg("event", string(events.ActionUnPause)),
			filters.Arg("event", string(events.ActionDestroy)), filters.Arg("event", string(events.ActionPrune)),
			filters.Arg("event", string(podmanRemove))),
	}
	messages, failed := b.Client.Events(ctx, options)
	for {
		select {
		case message := <-messages:
			b.recordRemoval(message)
			if message.Actor.Attributes[OneOffLabel] == "False" {
				b.recordEvent(message)
				b.notifyWatchers(message)
			}
		case err := <-failed:
			return err
		}
	}
}

// forgetMissedStops drops the stops that ended while the stream was down, since an engine that has restarted replays no events.
func (b *Backend) forgetMissedStops(ctx context.Context) error {
	b.mu.Lock()
	stops := maps.Clone(b.stops)
	b.mu.Unlock()
	for id, stop := range stops {
		c, err := b.Inspect(ctx, id)
		if err != nil && !errdefs.IsNotFound(err) {
			return err
		}
		if err != nil || !c.State.Running || c.StartedAt().After(stop.Signalled) {
			b.mu.Lock()
			delete(b.stops, id)
			b.mu.Unlock()
		}
	}
	return nil
}

func (b *Backend) recordEvent(event events.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgetOldStops()
	b.recordRun(event)
	id := event.Actor.ID
	attributes := event.Actor.Attributes
	at := time.Unix(0, event.TimeNano)
	switch stop, known := b.stops[id]; {
	case b.retiring[id], at.Before(b.retired[id]):
	case event.Action == events.ActionKill:
		b.stops[id] = Stop{Container: id, Name: attributes["name"], Project: attributes[ProjectLabel], Signalled: at, signal: attributes["signal"]}
	case known && stop.ended.IsZero() && (event.Action == events.ActionDie || isRemoval(event)):
		stop.ended = at
		b.stops[id] = stop
	}
}
