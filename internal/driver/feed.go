package driver

import (
	"context"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// Feed finds policies: those in files, or those that live with one backend's workloads.
type Feed interface {
	// Name is for people.
	Name() string
	// Run publishes a listing at once, and again whenever it may have changed, until ctx ends.
	Run(ctx context.Context, publish func(Listing))
}

// RemindedFeed is a feed whose backend hides what the agent may not see, instead of refusing to list it.
type RemindedFeed interface {
	// Remind gives it the targets in the stored state, of every kind, so that it can check that it still sees where
	// they were. It may be called at any time, and does not block.
	Remind(targets []state.Target)
}

// Listing is all that a feed sees.
type Listing struct {
	// Err is set if the backend could not be asked. The rest is empty then, and the last listing stands.
	Err     error
	Entries []Entry
	// Hidden is set if a part of the backend could not be seen. Entries then has that part's policies as they last were.
	Hidden error
	// Denied is like Hidden, for the parts that are namespaces.
	Denied []DeniedNamespace
	// Notes say where the feed could not look.
	Notes []string
}

// DeniedNamespace is a namespace that a backend does not let the agent search.
type DeniedNamespace struct {
	Place
	Err error
}

// Entry is one policy, or a place that should hold one.
type Entry struct {
	// ID is the same for each version of the policy, and Where is its file or workload, for people.
	ID, Where string
	// HPA may be nil if Err is set. The last good version then goes on, if there was one.
	HPA *manifest.HPA
	// Err lists the mistakes in the latest version, and Places has the namespaces that they affect, as far as those are known.
	Err    error
	Places []Place
}
