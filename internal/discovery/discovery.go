// Package discovery finds the policies that live in Nomad jobs, and in Compose and Swarm services.
package discovery

import (
	"context"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/workload"
)

const (
	dockerPause = 2 * time.Second
	listTimeout = 10 * time.Second
)

// repeat publishes what look finds, with a pause after each time, until ctx ends.
func repeat(ctx context.Context, pause time.Duration, look func(context.Context) workload.Listing, publish func(workload.Listing)) {
	for {
		publish(look(ctx))
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// add lists what was read from one carrier, if that was anything.
func add(listing *workload.Listing, carrier workload.ID, read manifest.Set) {
	if err := read.Problems.Err(); err != nil {
		listing.Entries = append(listing.Entries, entry(carrier, nil, err))
	} else if len(read.HPAs) > 0 {
		listing.Entries = append(listing.Entries, entry(carrier, &read.HPAs[0], nil))
	}
}

func entry(carrier workload.ID, hpa *manifest.HPA, err error) workload.Entry {
	return workload.Entry{ID: carrier.Namespace + "/" + carrier.Name, Where: carrier.String(), HPA: hpa, Err: err}
}
