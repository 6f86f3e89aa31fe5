package tune

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
)

// subject is the user's policy, and what the search needs to know to vary it.
type subject struct {
	hpa manifest.HPA
	// metric is the index of the metric whose target is tuned.
	metric int
	// fullTarget is that target at a share of 1, in the target's own unit.
	fullTarget float64
	lead       time.Duration
}

// with returns the policy with some settings. All else stays as the user wrote it.
func (s subject) with(set settings) manifest.HPA {
	hpa := s.hpa
	hpa.Spec = clone(hpa.Spec)
	spec := &hpa.Spec
	spec.Behavior = cmp.Or(spec.Behavior, &manifest.Behavior{})
	spec.FillDefaults()

	spec.MinReplicas = &set.minReplicas
	level := setTarget(spec.Metrics[s.metric].Target(), s.fullTarget*set.share())
	spec.Behavior.ScaleDown.StabilizationWindowSeconds = new(int(set.window.Seconds()))
	if set.exact {
		spec.Behavior.ScaleDown.Tolerance = new(quantity.FromMilli(0))
	}
	// Activation is only for a policy that may go to zero.
	allowsZero := func(schedule manifest.Schedule) bool {
		return schedule.MinReplicas != nil && *schedule.MinReplicas == 0
	}
	if set.minReplicas > 0 && !slices.ContainsFunc(spec.Schedules, allowsZero) {
		spec.Activation = nil
	}
	s.setBurst(spec, set.burst, level)
	s.setForecast(spec, set)
	spec.FillDefaults()
	return hpa
}

func clone(spec manifest.Spec) (cloned manifest.Spec) {
	// A spec has been through JSON before, so neither step can fail.
	text, _ := json.Marshal(spec)
	_ = json.Unmarshal(text, &cloned)
	return cloned
}

// setTarget rounds a level to three digits, and returns what it has set.
func setTarget(target *manifest.MetricTarget, level float64) scaler.Milli {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(level, 'g', 3, 64), 64)
	amount := quantity.FromMilli(quantity.Round(rounded))
	switch {
	case target.AverageUtilization != nil:
		target.AverageUtilization = new(max(int(math.Round(level)), 1))
		return scaler.Milli(*target.AverageUtilization) * 1000
	case target.AverageValue != nil:
		target.AverageValue = &amount
	default:
		target.Value = &amount
	}
	return amount.Milli()
}

func (s subject) setBurst(spec *manifest.Spec, on bool, target scaler.Milli) {
	up := spec.Behavior.ScaleUp
	switch {
	case !on:
		up.Burst = nil
	case up.Burst == nil:
		up.Burst = &manifest.Burst{Metric: s.metricName()}
	case up.Burst.Saturation != nil && up.Burst.Saturation.Milli() <= target:
		up.Burst.Saturation = nil
	}
}

func (s subject) setForecast(spec *manifest.Spec, set settings) {
	if !set.hasForecast() {
		spec.Forecast = nil
		return
	}
	spec.Forecast = cmp.Or(spec.Forecast, &manifest.Forecast{})
	spec.Forecast.Mode = manifest.ScaleMode
	spec.Forecast.Metric = s.metricName()
	spec.Forecast.LeadSeconds = new(min(max(int(s.lead.Seconds()), 1), manifest.MaxLeadSeconds))
	spec.Forecast.Percentile = new(set.percentile())
}

// metricName is empty for the first metric, which a burst and a forecast take by default.
func (s subject) metricName() string {
	if s.metric == 0 {
		return ""
	}
	return s.hpa.Spec.Metrics[s.metric].Compile().Name
}

// describe names the settings that the search varies, as a policy has them.
func (s subject) describe(spec manifest.Spec) string {
	policy := spec.Policy()
	metric := policy.Metrics[s.metric]
	target := metric.Format(metric.Target.Value)
	if metric.Target.Type == scaler.UtilizationTarget {
		target = fmt.Sprintf("%d%%", metric.Target.Utilization)
	}
	behavior := cmp.Or(policy.Behavior, new(scaler.DefaultBehavior()))
	words := []string{"target " + target, fmt.Sprintf("window %.0f s", behavior.Down.Window.Seconds()), fmt.Sprint("minimum ", policy.MinReplicas)}
	if behavior.Down.Tolerance == 0 {
		words = append(words, "no scale-down tolerance")
	}
	if behavior.Burst != nil {
		words = append(words, "burst")
	}
	if f := spec.Forecast; f != nil && f.Mode == manifest.ScaleMode {
		words = append(words, fmt.Sprintf("forecast at percentile %v", *f.Percentile))
	}
	return strings.Join(words, ", ")
}

// minimums returns the policy's own minimum, and a few higher ones at which the demand spends much of its time.
// A lower one is never tried, since the user may want the replicas for safety from failures.
func (s subject) minimums(needed []float64) []int {
	spec := s.hpa.Spec
	most := spec.MaxReplicas
	for _, schedule := range spec.Schedules {
		if schedule.MaxReplicas != nil && schedule.MinReplicas == nil {
			most = min(most, *schedule.MaxReplicas)
		}
	}
	all := []int{*spec.MinReplicas}
	for _, share := range []float64{0.25, 0.75, 0.95, 0.995} {
		count := math.Ceil(needed[int(share*float64(len(needed)))])
		all = append(all, max(int(min(count, float64(most))), *spec.MinReplicas))
	}
	return slices.Compact(all)
}
