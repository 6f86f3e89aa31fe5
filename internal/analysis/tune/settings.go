package tune

import (
	"math"
	"time"
)

// style is the settings of a policy, apart from its headroom.
type style struct {
	// topPercentile is the highest percentile that the forecast is given, and 0 for a policy with no forecast.
	topPercentile float64
	window        time.Duration
	minReplicas   int
	// exact sets the scale-down tolerance to 0.
	exact bool
	burst bool
}

// settings is all that the search varies. Each step of headroom costs more and is safer, so the search can bisect it.
type settings struct {
	style
	headroom int
}

// percentiles are the first steps of a forecast's headroom. The later ones lower the target, as all of a plain policy's do.
var percentiles = []float64{50, 60, 70, 75, 80, 85, 88, 90, 92, 94, 95, 96, 97, 98, 98.5, 99, 99.3, 99.5, 99.7, 99.8, 99.9}

const (
	// targetStep is the factor by which one step of headroom lowers the target.
	targetStep = 0.97
	// targetSteps take the target down to a twentieth of the capacity.
	targetSteps = 98
)

// percentileSteps is how many steps of headroom raise the percentile.
func (s style) percentileSteps() (steps int) {
	for steps+1 < len(percentiles) && percentiles[steps+1] <= s.topPercentile {
		steps++
	}
	return steps
}

func (s style) maxHeadroom() int { return s.percentileSteps() + targetSteps }

func (s style) hasForecast() bool { return s.topPercentile > 0 }

func (s settings) percentile() float64 { return percentiles[min(s.headroom, s.percentileSteps())] }

// canonical gives the same value for all settings that make the same policy.
func (s settings) canonical() settings {
	if s.hasForecast() {
		s.topPercentile = s.percentile()
	}
	return s
}

// share is the target as a share of what a replica can serve.
func (s settings) share() float64 {
	return math.Pow(targetStep, float64(max(s.headroom-s.percentileSteps(), 0)))
}
