package forecast

import (
	"math"
	"slices"
)

const (
	// memorySteps is about how many steps the weights rest on: four days, by default. The features reach further back.
	memorySteps = 4 * 1440
	// sweeps is how often each weight is corrected in one fit. Each fit goes on from the last, so a few are enough.
	sweeps = 3
	// shrinkage, as a share of the usual level, keeps a feature that has hardly been seen from getting a large weight.
	shrinkage = 0.001
	// leverageLimit is the multiple of the usual level above which a sample teaches less, so that a spike cannot outweigh ordinary days.
	leverageLimit = 2
)

// regression learns weights, none of them negative, whose sum with the features is a quantile of what follows.
//
// A quantile is the value with the least pinball loss, which charges a miss by its size: times q if the outcome was higher,
// and times 1-q if it was lower. That is the same as a squared loss in which each miss is weighted by one over its size.
// So the regression keeps the running sums of a weighted least-squares fit, and needs no past samples.
type regression struct {
	quantile float64
	weights  features
	// These are the sums of feature × feature and of feature × outcome.
	products [maxFeatures]features
	outcomes features
	// usualChange is how far an outcome usually is from the level before it.
	usualChange average
	// samples counts those since the last fit.
	samples int
}

func newRegression(quantile float64) regression {
	r := regression{quantile: quantile}
	r.weights[presentLevel] = 1
	r.weights[usualLevel] = 0.1
	return r
}

func (r *regression) predict(f *features) (sum float64) {
	for i, weight := range r.weights {
		sum += weight * f[i]
	}
	return sum
}

// learn adds a sample to the sums. The weights change only in fit.
func (r *regression) learn(f *features, outcome float64) {
	predicted := r.predict(f)
	r.usualChange.add(math.Abs(outcome-f[presentLevel]), usualSteps/2)
	// A near hit would get an endless weight, and one that came about before a pattern was learned would keep it from being learned.
	miss := max(math.Abs(outcome-predicted), r.usualChange.value, f[usualLevel]/1000, slices.Max(f[recentFeatures:]))
	if miss == 0 {
		return
	}
	weight := (1 - r.quantile) / miss
	if outcome > predicted {
		weight = r.quantile / miss
	}
	if limit := leverageLimit * f[usualLevel]; f[presentLevel] > limit {
		weight *= limit / f[presentLevel]
	}
	for i, feature := range f {
		if feature == 0 {
			continue
		}
		for j, other := range f {
			r.products[i][j] += weight * feature * other
		}
		r.outcomes[i] += weight * feature * outcome
	}
	r.samples++
}

// fit lets the sums fade a little, and moves each weight in turn to its best value, given the others.
func (r *regression) fit(usual float64) {
	fade := math.Exp(-float64(r.samples) / memorySteps)
	r.samples = 0
	for i := range r.products {
		r.outcomes[i] *= fade
		for j := range r.products[i] {
			r.products[i][j] *= fade
		}
	}
	for range sweeps {
		for i := range r.weights {
			penalty := shrinkage * usual
			if i == presentLevel {
				penalty = 0
			}
			slope := r.outcomes[i] - r.predict(&r.products[i]) - penalty*r.weights[i]
			if curvature := r.products[i][i] + penalty; curvature > 0 {
				r.weights[i] = max(r.weights[i]+slope/curvature, 0)
			}
		}
	}
}
