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

// New returns the source for the copies in a pool.
func New(life context.Context, pool *backend.Pool) sources.Source {
	return usage.NewSampler(life, func(_ context.Context, replica scaler.Replica) (map[string]usage.Figures, error) {
		copies, _ := pool.Copies()
		for _, c := range copies {
			if c.Group == 0 || pool.ReplicaID(c.Index) != replica.ID {
				continue
			}
			used, err := backend.Usage(c.Group)
			if err != nil || used.Processes == 0 {
				return nil, err
			}
			return map[string]usage.Figures{pool.Name: {Time: time.Now(), CPUTime: &used.CPUTime, Memory: &used.Memory}}, nil
		}
		return nil, sources.ErrWarmingUp
	})
}
