package simulate

import (
	"slices"
	"time"

	"hpad/internal/metric/forecast"
	"hpad/scaler"
)

// forecaster is a policy's forecast. As in the agent, it learns only what the metric shows, and nothing before the demand begins.
type forecaster struct {
	model      *forecast.Model
	gauge      *gauge
	activation *scaler.Activation
	floors     [1]scaler.Floor
}

// connectForecast does nothing for a policy with no forecast, or whose forecast's metric has no series.
func (r *run) connectForecast() {
	spec := r.policy.HPA.Spec
	if spec.Forecast == nil {
		return
	}
	name := spec.Metrics[spec.Forecast.MetricIndex(spec.Metrics)].Compile().String()
	if i := slices.IndexFunc(r.gauges, func(g *gauge) bool { return g.name == name }); i >= 0 {
		r.forecaster = &forecaster{model: forecast.New(*spec.Forecast, r.policy.Period), gauge: r.gauges[i], activation: r.policy.Activation}
	}
}

// floorsAt gives the model the last reading, and returns the floor that it then asks for, if any. The forecaster may be nil.
func (f *forecaster) floorsAt(now time.Time) []scaler.Floor {
	if f == nil {
		return nil
	}
	f.model.Observe(now, f.gauge.total)
	outlook := f.model.Outlook(now)
	if outlook.Reason != forecast.Active {
		return nil
	}
	f.floors[0].Count = outlook.Replicas(f.gauge.metric, f.gauge.target, f.activation)
	return f.floors[:]
}
