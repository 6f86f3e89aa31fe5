package state

import (
	"fmt"
	"time"
)

// Pause is an operator's order that a policy change nothing by itself.
type Pause struct {
	// Replicas, if set, is the count to hold the target at.
	Replicas *int `json:"replicas,omitempty"`
	// Until is when the pause ends, and Since is when the agent computed that. Both are zero for a pause that lasts until it is resumed.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

func (p Pause) String() string {
	text := "paused"
	if p.Replicas != nil {
		text += fmt.Sprintf(" at %d", *p.Replicas)
	}
	if !p.Until.IsZero() {
		text += " until " + p.Until.Local().Format("Jan 2 15:04:05")
	}
	return text
}
