package manifest

import (
	"cmp"
	"slices"

	"hpad/internal/quantity"
	"hpad/scaler"
)

// Activation says when a workload goes to zero, and when it comes back.
type Activation struct {
	Metric      string             `json:"metric,omitempty"`
	Value       *quantity.Quantity `json:"value,omitempty"`
	IdleSeconds *int               `json:"idleSeconds,omitempty"`
}

const (
	defaultIdleSeconds = 300
	// maxWaitSeconds bounds the wait before a workload goes to zero, or to its fallback count.
	maxWaitSeconds = 7 * 24 * 60 * 60

	zeroRule = "0 needs an Object or External metric: with no replica, nothing else can be measured"
)

func (a *Activation) fillDefaults() {
	a.Value = cmp.Or(a.Value, new(quantity.FromMilli(0)))
	a.IdleSeconds = cmp.Or(a.IdleSeconds, new(defaultIdleSeconds))
}

func (a Activation) compile() *scaler.Activation {
	return &scaler.Activation{Metric: a.Metric, Value: a.Value.Milli(), Idle: seconds(*a.IdleSeconds)}
}

func (v validator) activation(a Activation, metrics []Metric, least int) {
	var names []string
	for _, m := range metrics {
		if m.measurableAtZero() && m.Custom() != nil {
			names = append(names, m.Custom().Metric.Name)
		}
	}
	switch {
	case least > 0:
		v.Errorf("spec.activation", "is about going to zero and back, so it needs %s to be 0, in the policy or in a schedule", v.Key("minReplicas"))
	case a.Metric != "" && !slices.Contains(names, a.Metric):
		v.Errorf("spec.activation.metric", "must name one of the policy's Object or External metrics, which are %q", names)
	}
	if a.Value != nil && a.Value.Milli() < 0 {
		v.Errorf("spec.activation.value", "must not be negative")
	}
	v.betweenIfSet("spec.activation.idleSeconds", a.IdleSeconds, 0, maxWaitSeconds)
}
