package status

import (
	"errors"
	"strings"
	"time"

	"hpad/internal/state"
)

// HoldLife is how long a hold lasts unless it is renewed. So one whose deploy has vanished ends by itself.
const HoldLife = 15 * time.Second

// ErrTooManyHolds refuses a hold beyond the number that an agent keeps.
var ErrTooManyHolds = errors.New("too many deploys are under way")

// Scope is the targets that a deploy may change. Each field that is empty stands for all.
type Scope struct {
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Prefix is the start of their names, such as "shop/".
	Prefix string `json:"prefix,omitempty"`
}

// Covers reports whether a target is one of them.
func (s Scope) Covers(target state.Target) bool {
	return (s.Kind == "" || s.Kind == target.Kind) && (s.Namespace == "" || s.Namespace == target.Namespace) && strings.HasPrefix(target.Name, s.Prefix)
}

// Held is a target that the agent leaves alone during a deploy.
type Held struct {
	Target state.Target `json:"target"`
	// Count is nil if the target cannot be observed, or is stopped.
	Count *int `json:"count,omitempty"`
	// Waits says what the agent is still doing to the target. Once it is empty, the count stays.
	Waits string `json:"waits,omitempty"`
}
