package discovery

import (
	"slices"
	"sync"

	"hpad/internal/state"
)

// reminder implements [driver.RemindedFeed] for the targets of one kind. It holds the names of the targets that
// an earlier agent scaled, until the feed has seen whether they still have a policy.
type reminder struct {
	kind  string
	mu    sync.Mutex
	names []string
}

func (r *reminder) Remind(targets []state.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = nil
	for _, target := range targets {
		if target.Kind == r.kind {
			r.names = append(r.names, target.Name)
		}
	}
}

func (r *reminder) remembers(matches func(name string) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.names, matches)
}

func (r *reminder) forget(matches func(name string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = slices.DeleteFunc(r.names, matches)
}
