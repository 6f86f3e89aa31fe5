package status

import (
	"slices"

	"hpad/scaler"
)

// Axis is a metric, and the level that it is kept at.
type Axis struct {
	Name   string  `json:"name"`
	Unit   string  `json:"unit"`
	Target float64 `json:"target"`
	// Request is what one replica requests of a resource, in cores or bytes.
	Request float64 `json:"request,omitempty"`
}

// AxisOf returns a metric's target, in the unit that Measured has its value in.
func AxisOf(metric scaler.Metric) Axis {
	axis := Axis{Name: metric.String(), Target: float64(metric.Target.Value) / 1000}
	if metric.Target.Type == scaler.UtilizationTarget {
		axis.Unit = "percent"
		axis.Target = float64(metric.Target.Utilization)
	} else if metric.Type.IsResource() {
		axis.Unit = map[scaler.Resource]string{scaler.CPU: "cores", scaler.Memory: "bytes"}[scaler.Resource(metric.Name)]
	}
	return axis
}

// Measured returns the value that a proposal compared with its target, and nil if it had none.
func Measured(p scaler.Proposal) *float64 {
	switch {
	case p.Error != "":
		return nil
	case p.Metric.Target.Type == scaler.UtilizationTarget:
		return new(float64(p.Utilization))
	}
	return new(float64(p.Value) / 1000)
}

// TotalLoad returns the load of all replicas together, and nil if the reading has no data.
// It assumes that an unmeasured replica had the average load of the others.
func TotalLoad(metric scaler.Metric, reading scaler.Reading, seen scaler.Observation) *float64 {
	switch {
	case reading.Empty && metric.EmptyIsZero:
		return new(0.0)
	case metric.Type.PerReplica():
		var sum, measured float64
		for _, replica := range seen.Replicas {
			if sample, ok := reading.Samples[replica.ID]; ok && replica.Serves() {
				sum += float64(sample.Value) / 1000
				measured++
			}
		}
		if measured == 0 {
			return nil
		}
		return new(sum / measured * float64(seen.Ready()))
	case reading.Value == nil:
		return nil
	case metric.Target.Type == scaler.ValueTarget:
		return new(float64(*reading.Value) / 1000 * float64(max(seen.Ready(), 1)))
	}
	return new(float64(*reading.Value) / 1000)
}

// RequestOf returns what a serving replica requests of a metric's resource, and 0 if it is no resource or no replica serves.
func RequestOf(metric scaler.Metric, seen scaler.Observation) (sum float64) {
	serving := slices.IndexFunc(seen.Replicas, scaler.Replica.Serves)
	if serving < 0 || !metric.Type.IsResource() {
		return 0
	}
	for container, requests := range seen.Replicas[serving].Requests {
		if metric.Container == "" || metric.Container == container {
			sum += float64(requests[scaler.Resource(metric.Name)]) / 1000
		}
	}
	return sum
}
