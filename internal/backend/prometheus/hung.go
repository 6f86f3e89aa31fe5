package prometheus

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// rangeTimeout is how long the agent waits for one range, and restTime how long it then asks the server for no other.
	rangeTimeout = 30 * time.Second
	restTime     = time.Minute
)

var errHung = fmt.Errorf("the Prometheus server took over %s for a range of time", rangeTimeout)

// QueryRangeUnlessHung is [Server.QueryRange] for callers that wait in line. After one has timed out, the others fail at once for a while.
// So a server that is overloaded gets a rest, and a thousand policies do not each wait for it in turn.
func (s *Server) QueryRangeUnlessHung(ctx context.Context, query string, start, end time.Time, step time.Duration) (model.Matrix, error) {
	if hung := s.hung.Load(); hung != nil && time.Since(*hung) < restTime {
		return nil, errHung
	}
	limited, cancel := context.WithTimeout(ctx, rangeTimeout)
	defer cancel()
	matrix, err := s.QueryRange(limited, query, start, end, step)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		s.hung.Store(new(time.Now()))
		return nil, errHung
	}
	return matrix, err
}
