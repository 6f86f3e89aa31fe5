// Package docker reads the CPU and memory use of containers from their Docker engine.
package docker

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/usage"
	"hpad/scaler"
	"hpad/sources"
)

// New returns the source for the containers of one service.
func New(life context.Context, engine *backend.Backend, service backend.ServiceID) sources.Source {
	return usage.NewSampler(life, func(ctx context.Context, replica scaler.Replica) (map[string]usage.Figures, error) {
		response, err := engine.Client.ContainerStatsOneShot(ctx, replica.ID)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		var stats container.StatsResponse
		if err := json.NewDecoder(response.Body).Decode(&stats); err != nil {
			return nil, err
		}
		// The engine answers with zeros for a stopped container, and for one whose cgroup it cannot read.
		if stats.Read.IsZero() {
			return nil, errors.New("the engine has no stats for the container: it has just stopped, or the engine's log says why")
		}
		return map[string]usage.Figures{service.Service: figures(stats)}, nil
	})
}

// figures takes a zero as unmeasured: that is what an engine without the cgroup controller reports.
func figures(stats container.StatsResponse) usage.Figures {
	f := usage.Figures{Time: stats.Read}
	if total := stats.CPUStats.CPUUsage.TotalUsage; total > 0 {
		f.CPUTime = new(time.Duration(total))
	}
	if memory := stats.MemoryStats; memory.Usage > 0 {
		inactive, cgroupV1 := memory.Stats["total_inactive_file"]
		if !cgroupV1 {
			inactive = memory.Stats["inactive_file"]
		}
		if inactive < memory.Usage {
			f.Memory = new(memory.Usage - inactive)
		}
	}
	return f
}
