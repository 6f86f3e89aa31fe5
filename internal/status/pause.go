package status

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// PauseRequest asks for a pause, which replaces any current pause.
type PauseRequest struct {
	Replicas *int `json:"replicas,omitempty"`
	// ForSeconds is nil for a pause that lasts until it is resumed.
	ForSeconds *int   `json:"forSeconds,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// By is the caller. Only the server may set it.
	By string `json:"-"`
}

// These limits catch typing mistakes.
const (
	maxPinnedReplicas = 10_000
	maxPauseSeconds   = 366 * 24 * 3600
)

// maxReasonLength is in characters.
const maxReasonLength = 500

// Check returns what is wrong with the request, if anything is.
func (r PauseRequest) Check() error {
	switch {
	case r.Replicas != nil && (*r.Replicas < 0 || *r.Replicas > maxPinnedReplicas):
		return fmt.Errorf("the replicas of a pause must be from 0 to %d", maxPinnedReplicas)
	case r.ForSeconds != nil && (*r.ForSeconds < 1 || *r.ForSeconds > maxPauseSeconds):
		return errors.New("a pause must last from a second to a year, or have no end")
	case utf8.RuneCountInString(r.Reason) > maxReasonLength:
		return fmt.Errorf("the reason of a pause must have at most %d characters", maxReasonLength)
	}
	return nil
}
