package demand

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"hpad/internal/trace"
	"hpad/scaler"
)

// Recorded is the demand of a trace, and what the trace tells of its workload.
type Recorded struct {
	Demand
	// Count is the count at the first sync.
	Count int
	// Requests has what one replica last requested, by the metric's name.
	Requests map[string]float64
}

// FromTrace returns a series for each metric that the trace has.
func FromTrace(name string, steps iter.Seq2[trace.Step, error]) (Recorded, error) {
	r := Recorded{Requests: map[string]float64{}}
	for step, err := range steps {
		if err != nil {
			return r, err
		}
		if r.Times == nil {
			r.Count = step.Seen.Count
		} else if !step.Seen.Time.After(r.Times[len(r.Times)-1]) {
			continue // a sync that was tried again, or a clock that was set back
		}
		r.add(step)
		if err := r.checkSizeSoFar(); err != nil {
			return r, fmt.Errorf("%s: %w", name, err)
		}
	}
	// No sync is recorded while the agent is down.
	r.Demand = r.withGaps()
	if err := r.check(); err != nil {
		return r, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

func (r *Recorded) checkSizeSoFar() error {
	if len(r.Series) > maxSeries || len(r.Series)*len(r.Times) > maxValues {
		return fmt.Errorf("the trace has more than %d metrics or %d values, which are the limits", maxSeries, maxValues)
	}
	return checkSize(r.Length(), len(r.Times))
}

func (r *Recorded) add(step trace.Step) {
	r.Times = append(r.Times, step.Seen.Time)
	for i := range r.Series {
		r.Series[i].Values = append(r.Series[i].Values, math.NaN())
	}
	serving := slices.DeleteFunc(slices.Clone(step.Seen.Replicas), func(r scaler.Replica) bool { return !r.Serves() })
	for i, reading := range step.Seen.Readings {
		metric := step.Policy.Metrics[i]
		at := slices.IndexFunc(r.Series, func(s Series) bool { return s.Name == metric.String() })
		if at < 0 {
			at = len(r.Series)
			r.Series = append(r.Series, Series{metric.String(), slices.Repeat([]float64{math.NaN()}, len(r.Times))})
		}
		r.Series[at].Values[len(r.Times)-1] = totalLoad(metric, reading, serving)
		if metric.Type.IsResource() && len(serving) > 0 {
			r.Requests[metric.String()] = requestOf(metric, serving[0])
		}
	}
}

// totalLoad returns the load of all replicas together. It assumes that an unmeasured replica had the average load of the others.
func totalLoad(metric scaler.Metric, reading scaler.Reading, serving []scaler.Replica) float64 {
	switch {
	case reading.Empty && metric.EmptyIsZero:
		return 0
	case metric.Type.PerReplica():
		var sum, measured float64
		for _, replica := range serving {
			if sample, ok := reading.Samples[replica.ID]; ok {
				sum += float64(sample.Value) / 1000
				measured++
			}
		}
		return sum / measured * float64(len(serving)) // NaN for none
	case reading.Value == nil:
		return math.NaN()
	case metric.Target.Type == scaler.ValueTarget:
		return float64(*reading.Value) / 1000 * float64(max(len(serving), 1))
	}
	return float64(*reading.Value) / 1000
}

func requestOf(metric scaler.Metric, replica scaler.Replica) (sum float64) {
	for container, requests := range replica.Requests {
		if metric.Container == "" || metric.Container == container {
			sum += float64(requests[scaler.Resource(metric.Name)]) / 1000
		}
	}
	return sum
}
