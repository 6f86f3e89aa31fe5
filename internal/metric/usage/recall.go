package usage

import (
	"cmp"
	"errors"
	"time"

	"hpad/scaler"
	"hpad/sources"
)

// For this long after a start, CPU use before readiness is the cost of starting.
const startupPeriod = 5 * time.Minute

// Use is the last measured use of one container of one replica. A resource that was not measured is nil, but never both.
type Use struct {
	Replica, Container string
	CPU, Memory        *scaler.Milli
	// CoreMHz is the speed of the replica's cores, where the backend reserves CPU in MHz.
	CoreMHz float64
}

// Recaller is a source that can report all the CPU and memory use that its reads have fetched, whichever metric they were for.
type Recaller interface {
	// Recall does not call the backend. Its error says why the use of some running replicas is missing.
	Recall(request sources.Request) ([]Use, error)
}

// MHzReporter is a source whose backend reserves CPU in MHz.
type MHzReporter interface {
	// ReservedMHz returns the reservation of each of a replica's containers, or 0 for one that has whole cores.
	// It does not call the backend.
	ReservedMHz(replicaID string) map[string]int
}

// Recall implements [Recaller].
func (s *Sampler) Recall(request sources.Request) (uses []Use, gap error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recall := func(replica scaler.Replica, container string, resource scaler.Resource) *scaler.Milli {
		request.Metric = scaler.Metric{Name: string(resource), Container: container}
		sample, err := s.replicas[replica.ID].sample(replica, request)
		if !errors.Is(err, sources.ErrWarmingUp) {
			gap = cmp.Or(gap, err)
		}
		if err != nil || resource == scaler.CPU && includesStartup(replica, sample) {
			return nil
		}
		return &sample.Value
	}
	for _, replica := range Running(request.Replicas) {
		for container := range replica.Requests {
			use := Use{Replica: replica.ID, Container: container, CPU: recall(replica, container, scaler.CPU), Memory: recall(replica, container, scaler.Memory)}
			if use.CPU != nil || use.Memory != nil {
				uses = append(uses, use)
			}
		}
	}
	return uses, gap
}

func includesStartup(replica scaler.Replica, sample scaler.Sample) bool {
	return time.Since(replica.Started) < startupPeriod && (!replica.Ready || sample.Time.Before(replica.ReadyChanged.Add(sample.Window)))
}
