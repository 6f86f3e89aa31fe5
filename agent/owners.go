package agent

import (
	"sync"
	"time"

	"hpad/internal/workload"
)

// owners gives each target to one policy: two would undo each other's writes.
type owners struct {
	mu       sync.Mutex
	byTarget map[workload.ID]*worker
	// orphaned has the pauses of policies that were removed lately.
	orphaned map[workload.ID]*pause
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

// orphanLife is how long a target's pause waits for its policy to come back, perhaps under another name.
const orphanLife = 10 * time.Minute

// keepPause holds on to a removed policy's pause. It was meant for the workload, which is still there.
func (o *owners) keepPause(target workload.ID, p *pause) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.orphaned[target] = p
	time.AfterFunc(orphanLife, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.orphaned[target] == p {
			delete(o.orphaned, target)
		}
	})
}

// takePause returns the pause that was kept for a target, or nil.
func (o *owners) takePause(target workload.ID) *pause {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer delete(o.orphaned, target)
	return o.orphaned[target]
}
