package workload

import (
	"context"

	"hpad/internal/manifest"
)

// Feed finds the policies that live with one backend's workloads.
type Feed interface {
	// Name is the backend's, for people.
	Name() string
	// Run publishes a listing at once, and again whenever it may have changed, until ctx ends.
	Run(ctx context.Context, publish func(Listing))
}

// Listing is all that a feed sees.
type Listing struct {
	// Err is set if the backend could not be asked. The rest is empty then, and the last listing stands.
	Err     error
	Entries []Entry
	// Notes say where the feed could not look.
	Notes []string
}

// Entry is one workload that carries a policy.
type Entry struct {
	Carrier ID
	// HPA is nil if the policy has mistakes, which Err then lists.
	HPA *manifest.HPA
	Err error
}
