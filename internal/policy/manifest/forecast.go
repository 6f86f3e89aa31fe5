package manifest

import (
	"cmp"
	"slices"

	"hpad/internal/policy/calendar"
	"hpad/internal/quantity"
	"hpad/internal/tree"
	"hpad/scaler"
)

// Forecast has replicas started ahead of the demand that they will serve.
type Forecast struct {
	Mode ForecastMode `json:"mode,omitempty"`
	// Metric names the metric whose demand is forecast.
	Metric string `json:"metric,omitempty"`
	// LeadSeconds is how far ahead to look: the time that a replica takes to start.
	LeadSeconds *int `json:"leadSeconds,omitempty"`
	// Percentile is the share of the time in which the demand should stay at or below the forecast.
	Percentile *float64 `json:"percentile,omitempty"`
	// CycleSeconds are the lengths of the patterns to look for. Those of whole days follow the clock of the TimeZone.
	CycleSeconds []int  `json:"cycleSeconds,omitempty"`
	TimeZone     string `json:"timeZone,omitempty"`
	// Query is PromQL for the demand of all replicas together, from whose past a new forecast learns. Source names its server.
	Query  string `json:"query,omitempty"`
	Source string `json:"source,omitempty"`
}

// ForecastMode says whether a forecast raises the count. It implements [tree.Enum].
type ForecastMode string

// A forecast is acted on, or only shown.
const (
	ScaleMode   ForecastMode = "Scale"
	ObserveMode ForecastMode = "Observe"
)

func (ForecastMode) Values() []string { return words(ScaleMode, ObserveMode) }

const (
	forecastPath = "spec.forecast"

	// MaxLeadSeconds is the furthest that a forecast can look ahead.
	MaxLeadSeconds     = 3600
	defaultLeadSeconds = 300
	defaultPercentile  = 95.0
	maxCycles          = 3
	minCycleSeconds    = 10
	weekSeconds        = 7 * 24 * 3600
)

// MeasuresDemand reports whether the metric's total stays the same when replicas are added. That of memory or of a Value target,
// such as a latency, does not, so a forecast of it would learn from its own scaling.
func (m Metric) MeasuresDemand() bool {
	metric := m.Compile()
	isMemory := metric.Type.IsResource() && metric.Name == string(scaler.Memory)
	return !isMemory && metric.Target.Type != scaler.ValueTarget
}

// MetricIndex returns the index of the metric that is forecast, or -1 if there is none.
func (f Forecast) MetricIndex(metrics []Metric) int {
	return slices.IndexFunc(metrics, func(m Metric) bool { return m.MeasuresDemand() && (f.Metric == "" || f.Metric == m.Compile().Name) })
}

// QueryMetric returns the query as an External metric, so that it is checked and asked like that of any other.
func (f Forecast) QueryMetric() Metric {
	return Metric{Type: MetricType(scaler.ExternalMetric), External: &CustomMetric{
		Metric: Identifier{Name: "forecast", Query: f.Query, Source: f.Source},
		Target: MetricTarget{Type: TargetType(scaler.AverageValueTarget), AverageValue: new(quantity.FromMilli(1000))},
	}}
}

func (f *Forecast) fillDefaults(schedules []Schedule) {
	f.Mode = cmp.Or(f.Mode, ScaleMode)
	f.LeadSeconds = cmp.Or(f.LeadSeconds, new(defaultLeadSeconds))
	f.Percentile = cmp.Or(f.Percentile, new(defaultPercentile))
	if len(f.CycleSeconds) == 0 {
		f.CycleSeconds = []int{3600, 24 * 3600, weekSeconds}
	}
	if len(schedules) > 0 {
		f.TimeZone = cmp.Or(f.TimeZone, schedules[0].TimeZone)
	}
	f.TimeZone = cmp.Or(f.TimeZone, "UTC")
}

func (v validator) forecast(f Forecast, spec Spec) {
	v.betweenIfSet(forecastPath+".leadSeconds", f.LeadSeconds, 1, MaxLeadSeconds)
	if f.Percentile != nil && (*f.Percentile < 50 || *f.Percentile > 99.99) {
		v.Errorf(forecastPath+".percentile", "must be from 50 to 99.99, such as 95")
	}
	if _, err := calendar.ParseZone(f.TimeZone); f.TimeZone != "" && err != nil {
		v.Errorf(forecastPath+".timeZone", "%v", err)
	}
	switch {
	case f.Source != "" && f.Query == "":
		v.Errorf(forecastPath+".source", "applies only with a query")
	case f.Source == ScrapeSource || f.Source == RedisSource:
		v.Errorf(forecastPath+".source", "must name a Prometheus server, since %s keeps no past", f.Source)
	}
	if len(f.CycleSeconds) > maxCycles {
		v.Errorf(forecastPath+".cycleSeconds", "has %d entries, and the limit is %d", len(f.CycleSeconds), maxCycles)
		return
	}
	for i, cycle := range f.CycleSeconds {
		v.between(tree.Index(forecastPath+".cycleSeconds", i), cycle, minCycleSeconds, weekSeconds)
	}
	if spec.Behavior != nil && spec.Behavior.ScaleUp != nil && scaler.Select(spec.Behavior.ScaleUp.SelectPolicy) == scaler.SelectDisabled && f.Mode != ObserveMode {
		v.Errorf(forecastPath, "would scale up, which %s Disabled forbids: remove one of the two", v.Key("selectPolicy"))
	}

	const rule = "a metric that measures demand: CPU, or one with an average value as its target. Memory and a plain value change with the count itself"
	switch metrics := spec.metricsOrDefault(); {
	case slices.ContainsFunc(metrics, Metric.isMalformed), f.MetricIndex(metrics) >= 0:
	case f.Metric == "":
		v.Errorf(forecastPath, "needs %s", rule)
	default:
		v.Errorf(forecastPath+".metric", "must name %s", rule)
	}
}
