package stats

import (
	"math"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/metric/usage"
	"hpad/scaler"
	"hpad/sources"
)

// Recall implements [usage.Recaller]. It leaves out an allocation whose node is no longer known.
func (s *source) Recall(request sources.Request) (placed []usage.Use, gap error) {
	uses, gap := s.sampler.Recall(request)
	for _, use := range uses {
		if placement, ok := s.job.Placement(use.Replica); ok {
			use.CoreMHz = s.coreMHz(placement.Node)
			placed = append(placed, use)
		}
	}
	return placed, gap
}

// coreMHz recovers a node's speed by converting a request that is so large that rounding does not matter.
func (s *source) coreMHz(node string) float64 {
	const mhz = 1_000_000
	millicores := s.job.Requests(node, []backend.Task{{MHz: mhz}})[""][scaler.CPU]
	return math.Round(mhz * 1000 / float64(millicores))
}

// ReservedMHz implements [usage.MHzReporter].
func (s *source) ReservedMHz(replicaID string) map[string]int {
	placement, ok := s.job.Placement(replicaID)
	if !ok {
		return nil
	}
	reserved := map[string]int{}
	for _, task := range placement.Tasks {
		reserved[task.Name] = task.MHz
		if task.Cores > 0 {
			reserved[task.Name] = 0
		}
	}
	return reserved
}
