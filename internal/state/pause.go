package state

import (
	"fmt"
	"time"

	"hpad/internal/text"
)

// Pause is an operator's order that a policy change nothing by itself.
type Pause struct {
	// Replicas, if set, is the count to hold the target at.
	Replicas *int `json:"replicas,omitempty"`
	// Until is when the pause ends, and Since is when the agent computed that. Both are zero for a pause that lasts until it is resumed.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Reason is the operator's own text. By is who gave the order, as far as the agent can vouch for that.
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
}

func (p Pause) String() string {
	words := "paused"
	if p.Replicas != nil {
		words += fmt.Sprintf(" at %d", *p.Replicas)
	}
	if !p.Until.IsZero() {
		words += " until " + text.DayAndTime(p.Until)
	}
	return words
}

// Attribution says who paused and why, as in " by root: the database is moving". It is meant to follow [Pause.String], and may be empty.
func (p Pause) Attribution() string {
	var words string
	if p.By != "" {
		words += " by " + p.By
	}
	if p.Reason != "" {
		words += ": " + p.Reason
	}
	return words
}
