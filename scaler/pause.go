package scaler

import (
	"fmt"
	"slices"
)

// Pause is an operator's order to leave the count alone, or to hold it at one number.
type Pause struct {
	// Replicas is nil to leave the count as it is. It may lie outside the policy's bounds, but not the backend's.
	Replicas *int `json:"replicas,omitempty"`
}

// pause runs after the other steps, so that the decision can still say what hpad would have done.
func (d *Decision) pause(pause Pause, backend *Bounds) {
	wouldBe := d.Desired
	d.Desired = d.Current
	d.exempt = true
	d.Hurry = false
	if pause.Replicas != nil {
		d.Desired = *pause.Replicas
		if backend != nil && (d.Desired < backend.Min || d.Desired > backend.Max) {
			d.Desired = min(max(d.Desired, backend.Min), backend.Max)
			d.explain("the pause asks for %d, which %s does not allow", *pause.Replicas, backend.Origin)
		}
	}
	// After a pause that asked for 0, metrics may raise the count again, whoever set the 0.
	if pause.Replicas != nil && d.Desired == 0 && d.Current == 0 {
		d.state.ScaledToZero = true
	}
	if !d.quiet {
		d.Steps = slices.Insert(d.Steps, 0, fmt.Sprintf("the policy is paused at %d, and would otherwise set %d", d.Desired, wouldBe))
	}
	d.state.Conditions.ScalingActive = Condition{false, ScalingPaused, "an operator paused the policy"}
}
