// Package discovery finds the policies that live in Nomad jobs, and in Compose and Swarm services.
package discovery

import (
	"context"
	"time"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
)

const (
	dockerPause = 2 * time.Second
	listTimeout = 10 * time.Second
)

// repeat publishes what look finds, with a pause after each time, until ctx ends.
func repeat(ctx context.Context, pause time.Duration, look func(context.Context) driver.Listing, publish func(driver.Listing)) {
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
func add(listing *driver.Listing, carrier driver.ID, read manifest.Set) {
	if err := read.Problems.Err(); err != nil {
		listing.Entries = append(listing.Entries, entry(carrier, nil, err))
	} else if len(read.HPAs) > 0 {
		listing.Entries = append(listing.Entries, entry(carrier, &read.HPAs[0], nil))
	}
}

func entry(carrier driver.ID, hpa *manifest.HPA, err error) driver.Entry {
	return driver.Entry{ID: carrier.Namespace + "/" + carrier.Name, Where: carrier.String(), HPA: hpa, Err: err}
}
