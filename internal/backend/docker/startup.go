package docker

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
)

// Startup is what the engine's events show of a container's first start.
type Startup struct {
	// Complete is false once the engine, which keeps only its last 256 events, has dropped the container's creation.
	Complete bool
	// Copies counts the archives that were copied in before the start.
	Copies int
	// Commands counts the commands that ran in the container soon after the start, apart from its health check.
	Commands int
}

// hookWindow is how soon after a start Compose begins the first post_start hook, on the slowest of hosts.
const hookWindow = 30 * time.Second

// StartupOf reads a container's past events from the engine.
func (b *Backend) StartupOf(ctx context.Context, c Container) (Startup, error) {
	// Podman has no event for a copy.
	if c.OnPodman() {
		return Startup{}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	past, failure := b.Client.Events(ctx, events.ListOptions{
		Since:   strconv.FormatInt(c.CreatedAt().Unix()-1, 10),
		Until:   strconv.FormatInt(time.Now().Unix(), 10),
		Filters: filters.NewArgs(filters.Arg("type", "container"), filters.Arg("container", c.ID)),
	})
	var startup Startup
	var created bool
	var started time.Time
	for {
		select {
		case err := <-failure:
			if errors.Is(err, io.EOF) {
				return startup, nil
			}
			return Startup{}, err
		case event := <-past:
			at := time.Unix(0, event.TimeNano)
			command, isExec := strings.CutPrefix(string(event.Action), string(events.ActionExecCreate)+": ")
			switch {
			case event.Action == events.ActionCreate:
				created = true
			case event.Action == events.ActionExtractToDir && started.IsZero():
				startup.Copies++
			case event.Action == events.ActionStart && started.IsZero():
				started = at
				startup.Complete = created
			case isExec && at.Sub(started) < hookWindow && !c.isHealthCheck(command):
				startup.Commands++
			}
		}
	}
}

func (c Container) isHealthCheck(command string) bool {
	check := c.Config.Healthcheck
	return check != nil && len(check.Test) > 1 && strings.HasSuffix(strings.TrimSpace(command), strings.TrimSpace(strings.Join(check.Test[1:], " ")))
}
