package agent

import (
	"sync"

	"hpad/internal/manifest"
	"hpad/internal/workload"
)

// owners gives each target to one policy: two would undo each other's writes.
type owners struct {
	mu       sync.Mutex
	byTarget map[workload.ID]manifest.Key
}

// claim takes target for a policy unless another has it, and returns its owner.
func (o *owners) claim(target workload.ID, policy manifest.Key) manifest.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	if owner, taken := o.byTarget[target]; taken {
		return owner
	}
	o.byTarget[target] = policy
	return policy
}

// release gives up target, if the policy owns it.
func (o *owners) release(target workload.ID, policy manifest.Key) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byTarget[target] == policy {
		delete(o.byTarget, target)
	}
}
