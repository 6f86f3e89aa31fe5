// Package stats reads the CPU and memory use of containers from their Docker engine.
package stats

import (
	"context"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/usage"
	"hpad/scaler"
	"hpad/sources"
)

// New returns the source for the containers of one Compose service.
func New(ctx context.Context, engine *backend.Backend, service backend.ServiceID) sources.Source {
	return sampler(ctx, service.Service, engine.Stats)
}

// NewSwarm returns the source for the tasks of one Swarm service.
func NewSwarm(ctx context.Context, service *backend.SwarmService) sources.Source {
	return sampler(ctx, service.Name, service.Stats)
}

// sampler measures replicas that have one container, with the given name.
func sampler(ctx context.Context, name string, statsOf func(ctx context.Context, replicaID string) (container.StatsResponse, error)) sources.Source {
	return usage.NewSampler(ctx, func(ctx context.Context, replica scaler.Replica) (map[string]usage.Figures, error) {
		stats, err := statsOf(ctx, replica.ID)
		if err != nil {
			return nil, err
		}
		return map[string]usage.Figures{name: figures(stats)}, nil
	})
}

// figures takes a zero as unmeasured: that is what an engine without the cgroup controller reports.
func figures(stats container.StatsResponse) usage.Figures {
	f := usage.Figures{Time: stats.Read}
	if total := stats.CPUStats.CPUUsage.TotalUsage; total > 0 {
		f.CPUTime = new(time.Duration(total))
	}
	if used := backend.WorkingSet(stats.MemoryStats); used > 0 {
		f.Memory = &used
	}
	return f
}
