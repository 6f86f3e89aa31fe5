package lab

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
)

// podmanSettings do without systemd. They choose runc, since crun refuses a host that mixes the versions of cgroups.
const podmanSettings = `[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[containers]
log_driver = "k8s-file"
default_ulimits = []
`

func (d *Docker) podman(t testing.TB, dir string) []string {
	t.Helper()
	return []string{
		"CONTAINERS_CONF=" + Write(t, dir, "containers.conf", podmanSettings),
		"podman", "--log-level", "info", "--root", dir + "/data", "system", "service", "--time", "0", d.Host,
	}
}

// healthTimers ask Podman for each health check when it is due. Podman leaves that to timers of systemd, which the lab lacks.
type healthTimers struct {
	engine *client.Client
	libpod http.Client
}

func (d *Docker) startHealthTimers(t testing.TB) {
	t.Helper()
	engine, err := client.NewClientWithOpts(client.WithHost(d.Host), client.WithAPIVersionNegotiation())
	Must(t, err)
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", d.Socket()) }
	timers := &healthTimers{engine, http.Client{Transport: &http.Transport{DialContext: dial}}}
	go func() {
		for ; ; time.Sleep(time.Second) {
			timers.followStarts()
		}
	}()
}

// followStarts returns when the engine stops.
func (h *healthTimers) followStarts() {
	starts, ended := h.engine.Events(context.Background(), events.ListOptions{Filters: filters.NewArgs(filters.Arg("event", "start"))})
	for {
		select {
		case start := <-starts:
			go h.check(start.Actor.ID)
		case <-ended:
			return
		}
	}
}

// check returns when the container's present run has ended.
func (h *healthTimers) check(id string) {
	first, err := h.engine.ContainerInspect(context.Background(), id)
	if err != nil || first.Config.Healthcheck == nil {
		return
	}
	for now := first; err == nil && now.State.Running && now.State.StartedAt == first.State.StartedAt; {
		if reply, err := h.libpod.Get("http://podman/v5.0.0/libpod/containers/" + id + "/healthcheck"); err == nil {
			_ = reply.Body.Close()
		}
		time.Sleep(first.Config.Healthcheck.Interval)
		now, err = h.engine.ContainerInspect(context.Background(), id)
	}
}
