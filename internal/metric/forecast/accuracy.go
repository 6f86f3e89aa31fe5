package forecast

import "math"

const (
	// scoreSteps is the stretch that the reported accuracy is about, and latelySteps the one by which a forecast is judged wrong.
	scoreSteps  = 1440
	latelySteps = 180
	// A forecast is wrong once its excess has lately been this many times its usual one, and this share of the demand.
	wrongFactor, wrongShare = 3, 0.5
	// It is trusted again at this part of that, so that it does not come and go.
	recovery = 0.7
)

// Accuracy compares the recent forecasts with the demand that came. With the default cycles, it is about the last day.
type Accuracy struct {
	// Covered is the share of the forecasts that the demand stayed at or below. It should be near the percentile.
	Covered float64 `json:"covered"`
	// Error is the mean distance between the two, as a share of the mean demand. It includes the headroom that the percentile asks for.
	Error float64 `json:"error"`
}

// Outcome is one forecast, and the highest demand that came within its lead time.
type Outcome struct {
	Expected float64 `json:"expected"`
	Came     float64 `json:"came"`
}

// scorecard follows how the forecasts turned out, whether or not they were used.
type scorecard struct {
	last                      Outcome
	covered, distance, demand average
	// The excess is how far a forecast was above what came.
	usualExcess, lateExcess, lateDemand average
	// isWrong is only ever about forecasts that were too high. To withdraw one that is too low would take replicas from a workload that lacks them.
	isWrong bool
}

func (s *scorecard) add(forecast, came float64) {
	s.last = Outcome{Expected: forecast, Came: came}
	covered := 0.0
	// The demand is stored with a small error.
	if came <= forecast*1.002 {
		covered = 1
	}
	s.covered.add(covered, scoreSteps)
	s.distance.add(math.Abs(forecast-came), scoreSteps)
	s.demand.add(came, scoreSteps)

	excess := max(forecast-came, 0)
	s.usualExcess.add(excess, memorySteps)
	s.lateExcess.add(excess, latelySteps)
	s.lateDemand.add(came, latelySteps)
	limit := max(wrongFactor*s.usualExcess.value, wrongShare*s.lateDemand.value)
	if s.isWrong {
		limit *= recovery
	}
	s.isWrong = s.lateExcess.value > limit
}

func (s *scorecard) accuracy() *Accuracy {
	if s.demand.value == 0 {
		return nil
	}
	return &Accuracy{Covered: s.covered.value, Error: s.distance.value / s.demand.value}
}
