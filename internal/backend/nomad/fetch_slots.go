package nomad

import (
	"context"
	"errors"
	"time"
)

const (
	// parallelFetches is below the size of the connection pool, so that the lists and the scales always get a connection.
	parallelFetches = 16
	// fetchSlotWait is half of a sync's time to observe, so that a job which gets a slot still has time for all of its calls.
	fetchSlotWait = 5 * time.Second
)

var errNoFetchSlot = errors.New("Nomad is slow to answer, and other jobs were ahead of this one: check the servers' load") //nolint:staticcheck // a name

// acquireFetchSlot limits how many jobs are fetched at a time. Without it, thousands of jobs would queue for each
// call after an outage, and each would time out before its last call and start over.
func (b *Backend) acquireFetchSlot(ctx context.Context) (release func(), err error) {
	select {
	case b.fetchSlots <- struct{}{}:
		return func() { <-b.fetchSlots }, nil
	case <-time.After(fetchSlotWait):
		return nil, errNoFetchSlot
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
