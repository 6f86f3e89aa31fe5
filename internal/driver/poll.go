package driver

import (
	"context"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// Discoverer is a driver that finds the policies inside its backend's workloads.
type Discoverer interface {
	// SearchScope says where the driver is to look, and is "" if it is not to. It tells one of a user's agents from another.
	SearchScope() string
	Feed() (Feed, error)
}

// Poll publishes what look finds, with a pause after each time, until ctx ends.
func Poll(ctx context.Context, pause time.Duration, look func(context.Context) Listing, publish func(Listing)) {
	for {
		publish(look(ctx))
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Add lists what was read from one workload, if that was a policy or a mistake.
func (l *Listing) Add(carrier state.Target, read manifest.Set) {
	if err := read.Problems.Err(); err != nil {
		entry := EmbeddedEntry(carrier, nil, err)
		// The policy may have a name of its own.
		if len(read.Invalid) > 0 {
			entry.Places[0].Policies = []string{read.Invalid[0].Name}
		}
		l.Entries = append(l.Entries, entry)
	} else if len(read.HPAs) > 0 {
		l.Entries = append(l.Entries, EmbeddedEntry(carrier, &read.HPAs[0], nil))
	}
}

// EmbeddedEntry is the entry of the policy that a workload carries.
func EmbeddedEntry(carrier state.Target, hpa *manifest.HPA, err error) Entry {
	entry := Entry{ID: carrier.Namespace + "/" + carrier.Name, Where: carrier.String(), HPA: hpa, Err: err}
	if err != nil {
		entry.Places = PlacesOf(manifest.CarrierOf(carrier.Kind, carrier.Namespace, carrier.Name).Outline())
	}
	return entry
}
