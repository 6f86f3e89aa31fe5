// Package status is what the agent knows of each policy, and how the API shows it.
package status

import (
	"time"

	"hpad/internal/manifest"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/targets"
)

// Snapshot is a policy after its last sync. It never changes once published.
type Snapshot struct {
	HPA manifest.HPA
	// Since is when the agent took the policy on.
	Since time.Time
	// Target is zero until the policy's reference has been resolved.
	Target     workload.ID
	Conditions scaler.Conditions
	// Transitions has the time at which each condition last changed its status.
	Transitions [3]time.Time
	LastSync    time.Time
	LastScale   time.Time

	// The rest is nil if the last sync could not observe the target.
	Decision *scaler.Decision
	Seen     *scaler.Observation
	Notes    []targets.Note
	// Count is the target's count once the sync's write, if any, was done.
	Count *int
}

// Problem is something that keeps a policy from being found or read.
type Problem struct {
	// Subject is a backend, or the workload that carries the policy.
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// NamedCondition is a condition with its type.
type NamedCondition struct {
	Type string
	scaler.Condition
}

// Named lists the conditions in the order of Transitions.
func Named(c scaler.Conditions) [3]NamedCondition {
	return [3]NamedCondition{{"AbleToScale", c.AbleToScale}, {"ScalingActive", c.ScalingActive}, {"ScalingLimited", c.ScalingLimited}}
}
