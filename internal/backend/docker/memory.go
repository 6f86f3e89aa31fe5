package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"hpad/internal/panics"

	"hpad/internal/metric/headroom"
)

// Some engines take a second to answer for stats, however many calls are waiting.
const parallelStats = 32

// Stats returns a running container's figures.
func (b *Backend) Stats(ctx context.Context, id string) (container.StatsResponse, error) {
	if b.isPodman.Load() {
		// A proxy in front of Podman may allow only Docker's API.
		if stats, err := b.podmanStats(ctx, id); !errdefs.IsPermissionDenied(err) {
			return stats, err
		}
	}
	return statsFrom(ctx, b.Client, id)
}

func statsFrom(ctx context.Context, engine *Client, id string) (stats container.StatsResponse, err error) {
	response, err := engine.ContainerStatsOneShot(ctx, id)
	if err != nil {
		return stats, withoutURL(err)
	}
	defer response.Body.Close()
	// The engine answers with zeros for a stopped container, and for one whose cgroup it cannot read.
	err = json.NewDecoder(response.Body).Decode(&stats)
	if err == nil && stats.Read.IsZero() {
		err = errors.New("the engine has no stats for the container: it has just stopped, or the engine's log says why")
	}
	return stats, err
}

// WorkingSet returns the memory in use without the inactive file cache. It is 0 if the
// engine cannot measure memory, as without the cgroup controller.
func WorkingSet(memory container.MemoryStats) uint64 {
	inactive, cgroupV1 := memory.Stats["total_inactive_file"]
	if !cgroupV1 {
		inactive = memory.Stats["inactive_file"]
	}
	return memory.Usage - min(inactive, memory.Usage)
}

// WorkingSets returns the working set of each container, and 0 for a container that cannot be measured.
func (b *Backend) WorkingSets(ctx context.Context, ids []string) []int64 {
	used := make([]int64, len(ids))
	calls := panics.NewGroup(parallelStats)
	for i, id := range ids {
		calls.Go(func() error {
			stats, err := b.Stats(ctx, id)
			used[i] = int64(WorkingSet(stats.MemoryStats))
			return err
		})
	}
	_ = calls.Wait() // an error leaves a 0
	return used
}

// HostMemory measures the engine's host. The engine reports only the total. So if the host is another
// machine, as with Docker Desktop, hpad counts only the containers' memory as used.
func (b *Backend) HostMemory(ctx context.Context) (headroom.Host, error) {
	info, err := b.Client.Info(ctx)
	if err != nil {
		return headroom.Host{}, err
	}
	here, err := headroom.ThisHost()
	hasSameTotal := err == nil && here.Total == info.MemTotal
	if hasSameTotal && !b.Client.endpoint.isRemote() {
		return here, nil
	}
	running, err := b.Client.ContainerList(ctx, container.ListOptions{})
	var ids []string
	for _, c := range running {
		ids = append(ids, c.ID)
	}
	// Two machines of one size have the same total, so an engine at a network address needs more evidence to count as local.
	if hasSameTotal && b.remoteHost == "" && runsOn(info.Name, ids) {
		return here, nil
	}
	there := headroom.Host{Total: info.MemTotal, Available: info.MemTotal}
	for _, used := range b.WorkingSets(ctx, ids) {
		there.Available -= used
	}
	return there, err
}

// runsOn reports whether the agent runs on the host of that name, or in one of the containers, which are named by their short IDs.
func runsOn(host string, containers []string) bool {
	own, err := os.Hostname()
	return err == nil && (own == host || slices.ContainsFunc(containers, func(id string) bool { return fmt.Sprintf("%.12s", id) == own }))
}
