package manifest

import (
	"cmp"
	"math"
	"slices"

	"hpad/internal/quantity"
	"hpad/scaler"
)

// Burst says when to scale up faster than the scaleUp rules allow.
type Burst struct {
	Metric           string             `json:"metric,omitempty"`
	ThresholdPercent *int               `json:"thresholdPercent,omitempty"`
	Saturation       *quantity.Quantity `json:"saturation,omitempty"`
	Factor           *int               `json:"factor,omitempty"`
	SettleSeconds    *int               `json:"settleSeconds,omitempty"`
	HoldSeconds      *int               `json:"holdSeconds,omitempty"`
}

const (
	burstPath = "spec.behavior.scaleUp.burst"

	defaultBurstPercent = 200
	defaultBurstFactor  = 3
	maxBurstFactor      = 10
	defaultHoldSeconds  = 60
	// 30 s covers two of Prometheus' usual scrapes. A per-replica metric needs no wait, since it shows which replicas are missing.
	defaultSettleSeconds = 30
	// A replica whose limit equals its request stays a little below 100%, so 95% counts as saturated.
	// A target above 80% gets no default, since normal load would come too close to it.
	defaultCPUSaturation  = 95
	highestUnsaturatedCPU = 80
)

// burst returns nil for a spec that has none.
func (s Spec) burst() *Burst {
	if s.Behavior == nil || s.Behavior.ScaleUp == nil {
		return nil
	}
	return s.Behavior.ScaleUp.Burst
}

// metricIndex returns the index of the metric that the burst watches, or -1 if no metric has that name.
func (b Burst) metricIndex(metrics []Metric) int {
	return slices.IndexFunc(metrics, func(m Metric) bool { return b.Metric == "" || b.Metric == m.Compile().Name })
}

func (b *Burst) fillDefaults(metrics []Metric) {
	metric := metrics[b.metricIndex(metrics)].Compile()
	b.ThresholdPercent = cmp.Or(b.ThresholdPercent, new(defaultBurstPercent))
	b.Factor = cmp.Or(b.Factor, new(defaultBurstFactor))
	b.HoldSeconds = cmp.Or(b.HoldSeconds, new(defaultHoldSeconds))
	if metric.Type.PerReplica() {
		b.SettleSeconds = cmp.Or(b.SettleSeconds, new(0))
	}
	b.SettleSeconds = cmp.Or(b.SettleSeconds, new(defaultSettleSeconds))
	if target := metric.Target; target.Type == scaler.UtilizationTarget && metric.Name == string(scaler.CPU) && target.Utilization <= highestUnsaturatedCPU {
		b.Saturation = cmp.Or(b.Saturation, new(quantity.FromMilli(defaultCPUSaturation*1000)))
	}
}

func (b Burst) compile(metrics []Metric) *scaler.Burst {
	burst := &scaler.Burst{
		Metric: b.metricIndex(metrics), Threshold: float64(*b.ThresholdPercent) / 100, Factor: *b.Factor,
		Settle: seconds(*b.SettleSeconds), Hold: seconds(*b.HoldSeconds),
	}
	if b.Saturation != nil {
		burst.Saturation = new(b.Saturation.Milli())
	}
	return burst
}

func (v validator) burst(spec Spec) {
	if down := spec.Behavior.ScaleDown; down != nil && down.Burst != nil {
		v.Errorf("spec.behavior.scaleDown.burst", "applies only to %s", v.Key("scaleUp"))
	}
	b := spec.burst()
	if b == nil {
		return
	}
	if scaler.Select(spec.Behavior.ScaleUp.SelectPolicy) == scaler.SelectDisabled {
		v.Errorf(burstPath, "would scale up, which %s Disabled forbids: remove one of the two", v.Key("selectPolicy"))
	}
	v.betweenIfSet(burstPath+".thresholdPercent", b.ThresholdPercent, 101, math.MaxInt32)
	v.betweenIfSet(burstPath+".factor", b.Factor, 2, maxBurstFactor)
	v.betweenIfSet(burstPath+".settleSeconds", b.SettleSeconds, 0, MaxPeriodSeconds)
	v.betweenIfSet(burstPath+".holdSeconds", b.HoldSeconds, 1, MaxWindowSeconds)

	metrics := spec.metricsOrDefault()
	if slices.ContainsFunc(metrics, Metric.isMalformed) {
		return
	}
	i := b.metricIndex(metrics)
	if i < 0 {
		v.Errorf(burstPath+".metric", "must name one of the policy's metrics")
		return
	}
	if b.Metric != "" && b.metricIndex(metrics[i+1:]) >= 0 {
		v.Errorf(burstPath+".metric", "is the name of several metrics: leave it out, and put the one to watch first")
		return
	}
	target := metrics[i].Compile().Target
	if level := cmp.Or(target.Value, scaler.Milli(target.Utilization)*1000); b.Saturation != nil && b.Saturation.Milli() <= level {
		v.Errorf(burstPath+".saturation", "must be above the metric's target, which is %s, and in the same unit", level)
	}
}
