package demand

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"hpad/internal/status"
	"hpad/internal/trace"
)

// Recorded is the demand of a trace or a history, and what that tells of its workload.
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
	for i, reading := range step.Seen.Readings {
		metric := step.Policy.Metrics[i]
		at := slices.IndexFunc(r.Series, func(s Series) bool { return s.Name == metric.String() })
		if at < 0 {
			at = len(r.Series)
			r.Series = append(r.Series, Series{metric.String(), slices.Repeat([]float64{math.NaN()}, len(r.Times))})
		}
		r.Series[at].Values[len(r.Times)-1] = valueOrNaN(status.TotalLoad(metric, reading, step.Seen))
		if request := status.RequestOf(metric, step.Seen); request > 0 {
			r.Requests[metric.String()] = request
		}
	}
}

func valueOrNaN(value *float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value
}
