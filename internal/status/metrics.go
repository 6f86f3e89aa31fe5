package status

import (
	"cmp"
	"time"

	"hpad/scaler"
)

// Metrics is the custom metrics that an agent knows of.
type Metrics struct {
	AdapterMetrics []AdapterMetric `json:"offers"`
	Uses           []Use           `json:"uses"`
	// Error says why some adapter metrics may be missing.
	Error string `json:"error,omitempty"`
}

// AdapterMetric is a metric that an adapter rule makes of a series.
type AdapterMetric struct {
	Name   string            `json:"name"`
	Type   scaler.MetricType `json:"type"`
	Series string            `json:"series"`
	Rule   string            `json:"rule"`
	Result
}

// Use is a metric of a policy, as its last sync read it.
type Use struct {
	Name   string            `json:"name"`
	Type   scaler.MetricType `json:"type"`
	Policy string            `json:"policy"`
	Result
}

// Result is a query, and what came of it.
type Result struct {
	Query  string  `json:"query,omitempty"`
	Values []Value `json:"values,omitempty"`
	Error  string  `json:"error,omitempty"`
	// AgeSeconds is the age of the oldest sample behind the values, if the source can tell.
	AgeSeconds *float64 `json:"ageSeconds,omitempty"`
	// Doubt says why the values may be too low. Such values cannot lower the count.
	Doubt   string `json:"doubt,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// ResultOf converts a reading to a Result, and leaves Values for the caller to fill in.
func ResultOf(reading scaler.Reading) Result {
	result := Result{Query: reading.Query, Error: reading.Error, Doubt: reading.Doubt, Warning: reading.Warning}
	if reading.Age != nil {
		result.AgeSeconds = new(reading.Age.Round(time.Millisecond).Seconds())
	}
	return result
}

// Value is the value of one replica, one series or the whole workload. If it is missing, Gap says why.
type Value struct {
	Of    string `json:"of"`
	Value string `json:"value,omitempty"`
	Gap   string `json:"gap,omitempty"`
}

// Uses lists the policy's Pods, Object and External metrics.
func (s *Snapshot) Uses() []Use {
	var uses []Use
	for i, spec := range s.HPA.Spec.Metrics {
		if metric := spec.Compile(); !metric.Type.IsResource() {
			uses = append(uses, Use{metric.Name, metric.Type, s.HPA.Key().String(), s.result(i, metric)})
		}
	}
	return uses
}

func (s *Snapshot) result(i int, metric scaler.Metric) Result {
	if s.Seen == nil {
		return Result{Error: "the target has not been observed: `hpad get` says why"}
	}
	reading := s.Seen.Readings[i]
	result := ResultOf(reading)
	if reading.Value != nil {
		result.Values = []Value{{Of: "in all", Value: metric.Format(*reading.Value)}}
	}
	for _, replica := range s.Seen.Replicas {
		value := Value{Of: cmp.Or(replica.Name, replica.ID)}
		switch sample, sampled := reading.Samples[replica.ID]; {
		case reading.Samples == nil:
			continue
		case sampled:
			value.Value = metric.Format(sample.Value)
		case replica.State != scaler.Running:
			value.Gap = "it is " + string(replica.State)
		default:
			value.Gap = cmp.Or(reading.Gaps[replica.ID], "waiting for its first samples")
		}
		result.Values = append(result.Values, value)
	}
	return result
}
