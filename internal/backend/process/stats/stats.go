// Package stats reads the CPU and memory use of the agent's own processes from the host.
package stats

import (
	"context"
	"time"

	backend "hpad/internal/backend/process"
	"hpad/internal/metric/usage"
	"hpad/scaler"
	"hpad/sources"
)

// New returns the source for the replicas in a pool.
func New(ctx context.Context, pool *backend.Pool) sources.Source {
	return usage.NewSampler(ctx, func(_ context.Context, replica scaler.Replica) (map[string]usage.Figures, error) {
		replicas, _ := pool.Replicas()
		for _, r := range replicas {
			if r.Group == 0 || pool.ReplicaID(r.Index) != replica.ID {
				continue
			}
			used, err := backend.Usage(r.Group)
			if err != nil || used.Processes == 0 {
				return nil, err
			}
			return map[string]usage.Figures{pool.Name: {Time: time.Now(), CPUTime: &used.CPUTime, Memory: &used.Memory}}, nil
		}
		return nil, sources.ErrWarmingUp
	})
}
