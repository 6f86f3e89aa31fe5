package nomad

import (
	"context"
	"errors"
	"time"
)

const (
	// parallelFetches leaves connections for the lists, and for scales.
	parallelFetches = 16
	// admitPatience is half of a sync's time to observe, so that a job which is let in has time for all of its calls.
	admitPatience = 5 * time.Second
)

var errCrowded = errors.New("Nomad is slow to answer, and other jobs were ahead of this one: check the servers' load") //nolint:staticcheck // a name

// admit lets a few jobs be fetched at a time. If thousands queued for each call instead, as after an outage,
// each would run out of time before its last, and start again.
func (b *Backend) admit(ctx context.Context) (leave func(), err error) {
	select {
	case b.fetching <- struct{}{}:
		return func() { <-b.fetching }, nil
	case <-time.After(admitPatience):
		return nil, errCrowded
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
