package status

import (
	"errors"
	"strings"
	"time"

	"hpad/internal/state"
)

// HoldTTL is how long a hold lasts unless it is renewed, so that the hold of a crashed deploy ends by itself.
const HoldTTL = 15 * time.Second

// ErrTooManyHolds refuses a hold beyond the number that an agent keeps.
var ErrTooManyHolds = errors.New("too many deploys are under way")

// Scope selects targets, such as those that a deploy may change. An empty field matches every target.
type Scope struct {
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Prefix is the start of the targets' names, such as "shop/".
	Prefix string `json:"prefix,omitempty"`
}

// Covers reports whether a target is in the scope.
func (s Scope) Covers(target state.Target) bool {
	return (s.Kind == "" || s.Kind == target.Kind) && (s.Namespace == "" || s.Namespace == target.Namespace) && strings.HasPrefix(target.Name, s.Prefix)
}

// Hold asks the agent to leave the targets of a scope alone.
type Hold struct {
	Scope Scope
	// Holder tells apart the callers who have rights in only some namespaces. It is empty for all others.
	Holder string
	// Allows is nil for a caller who may hold any target.
	Allows func(state.Target) bool
}

// Covers reports whether a target is held.
func (h Hold) Covers(target state.Target) bool {
	return h.Scope.Covers(target) && (h.Allows == nil || h.Allows(target))
}

// Held is a target that the agent leaves alone during a deploy.
type Held struct {
	Target state.Target `json:"target"`
	// Count is nil if the target cannot be observed, or is stopped.
	Count *int `json:"count,omitempty"`
	// Waits says what the agent is still doing to the target. Once it is empty, the count stays.
	Waits string `json:"waits,omitempty"`
}
