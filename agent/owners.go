package agent

import (
	"sync"

	"hpad/internal/workload"
)

// owners gives each target to one policy: two would undo each other's writes.
type owners struct {
	mu       sync.Mutex
	byTarget map[workload.ID]*worker
}

// claim bids for a target, and returns its owner. A file's policy beats an embedded one, and otherwise the owner stays.
// One that has been dismissed gives way at once, so that renaming a policy leaves no gap.
func (o *owners) claim(target workload.ID, bidder *worker) *worker {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owner := o.byTarget[target]; owner == nil || owner.dismissed.Load() || (owner.embedded && !bidder.embedded && !bidder.dismissed.Load()) {
		o.byTarget[target] = bidder
	}
	return o.byTarget[target]
}

// release gives up a target, if it is the worker's.
func (o *owners) release(target workload.ID, w *worker) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTarget[target] == w {
		delete(o.byTarget, target)
	}
}
