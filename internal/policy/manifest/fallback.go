package manifest

import (
	"cmp"

	"hpad/scaler"
)

// Fallback is the count for when a metric has had no data for a while.
type Fallback struct {
	Replicas     int  `json:"replicas"`
	AfterSeconds *int `json:"afterSeconds,omitempty"`
}

// defaultFallbackSeconds is longer than a new replica takes to start and be measured.
const defaultFallbackSeconds = 180

func (f *Fallback) fillDefaults() {
	f.AfterSeconds = cmp.Or(f.AfterSeconds, new(defaultFallbackSeconds))
}

func (f Fallback) compile() *scaler.Fallback {
	return &scaler.Fallback{Replicas: f.Replicas, After: seconds(*f.AfterSeconds)}
}

func (v validator) fallback(f Fallback, most int) {
	v.between("spec.fallback.replicas", f.Replicas, 1, max(most, 1))
	v.betweenIfSet("spec.fallback.afterSeconds", f.AfterSeconds, 0, maxWaitSeconds)
}
