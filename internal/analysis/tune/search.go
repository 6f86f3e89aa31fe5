package tune

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"
)

// These settle near ties between styles that are within the budget.
const (
	// changeWorth is how much more a policy may cost for making half as many changes.
	changeWorth = 0.002
	// freakWorth is the same for each share of the demand that it also serves on freak days, up to maxFreakShortfall.
	freakWorth, maxFreakShortfall = 10, 0.02
	// A raised minimum goes on costing the same when the demand falls, and a forecast follows a demand that changes.
	// So the first must save this much to be chosen, and the second may cost this much more.
	minimumRisk, forecastWorth = 0.05, 0.01
)

// windows returns the scale-down windows to try. One of under a minute would follow noise that recorded demand is too coarse to show,
// unless there is a forecast, whose floor holds for a minute by itself.
func (s style) windows() []time.Duration {
	if s.hasForecast() {
		return []time.Duration{0, time.Minute, 5 * time.Minute, 30 * time.Minute}
	}
	return []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}
}

// search finds the cheapest settings that stay within a budget. Its result does not depend on the order in which its runs end.
type search struct {
	// try scores some settings. Several goroutines call it at once.
	try        func(settings) score
	budget     float64
	maxChanges int
	// minimums are the values of minReplicas that are worth a try, in order. The first is the policy's own.
	minimums []int
	// forecasts is false if the policy or the demand allows no forecast. Bursts is the same for a burst.
	forecasts, bursts bool
	// hasBurst is set if today's policy has one, which then goes only if that saves something.
	hasBurst bool
}

// solution is a style with the least headroom that keeps it within the budget, or else with the most.
type solution struct {
	settings
	score
	// rank is what the style would cost if it used up the budget exactly. Styles are compared by it, since steps of headroom are coarse.
	rank float64
	// excessChanges is how far it is past maxChanges.
	excessChanges int
}

func (s search) run() solution {
	starts := []settings{{style: style{window: 15 * time.Minute, minReplicas: s.minimums[0], burst: s.hasBurst}, headroom: 8}}
	if s.forecasts {
		starts = append(starts, settings{style{topPercentile: 99, minReplicas: s.minimums[0], exact: true, burst: s.hasBurst}, 8})
	}
	best := s.cheapest(inParallel(starts, s.improve))
	if best.shortfall <= s.budget {
		return best
	}
	// No policy is within the budget. The one with the most headroom may cost many times more than one that comes almost as near.
	s.budget += best.shortfall
	return s.cheapest(inParallel(starts, s.improve))
}

// improve varies one setting at a time, and keeps each change that saves something.
func (s search) improve(start settings) solution {
	best := s.solve(start)
	vary := func(variants func(style) []style) {
		var others []settings
		for _, other := range variants(best.style) {
			if other != best.style {
				others = append(others, settings{other, min(best.headroom, other.maxHeadroom())})
			}
		}
		best = s.cheapest(append([]solution{best}, inParallel(others, s.solve)...))
	}
	vary(func(from style) []style { return variants(from, s.minimums, setMinimum) })
	if best.hasForecast() && best.headroom > (style{topPercentile: 90}).percentileSteps() {
		vary(func(from style) []style {
			return variants(from, []float64{90, 99.9}, func(s *style, top float64) { s.topPercentile = top })
		})
	}
	vary(func(from style) []style {
		return variants(from, from.windows(), func(s *style, window time.Duration) { s.window = window })
	})
	vary(func(from style) []style { return variants(from, between(s.minimums, from.minReplicas), setMinimum) })
	vary(func(from style) []style {
		return variants(from, []bool{false, true}, func(s *style, exact bool) { s.exact = exact })
	})
	if s.bursts {
		vary(func(from style) []style {
			return variants(from, []bool{false, true}, func(s *style, burst bool) { s.burst = burst })
		})
	}
	return best
}

func setMinimum(s *style, count int) { s.minReplicas = count }

func variants[T any](from style, values []T, set func(*style, T)) []style {
	all := slices.Repeat([]style{from}, len(values))
	for i, value := range values {
		set(&all[i], value)
	}
	return all
}

// between returns the counts half way from one of the counts to each of its neighbours.
func between(counts []int, count int) (halves []int) {
	at := slices.Index(counts, count)
	for _, neighbour := range counts[max(at-1, 0):min(at+2, len(counts))] {
		halves = append(halves, (count+neighbour)/2)
	}
	return slices.Compact(halves)
}

// solve finds a style's headroom. It starts from a guess, takes growing steps until it has passed the budget, and then bisects.
func (s search) solve(guess settings) solution {
	// The answer is above tooLow and at most enough. Each starts outside the range.
	tooLow := solution{settings: settings{guess.style, -1}}
	enough := solution{settings: settings{guess.style, guess.maxHeadroom() + 1}}
	next := guess
	for stride := 2; enough.headroom-tooLow.headroom > 1; stride *= 2 {
		tried := solution{settings: next, score: s.try(next)}
		if tried.shortfall <= s.budget {
			enough = tried
			next.headroom = max(next.headroom-stride, (tooLow.headroom+enough.headroom)/2)
		} else {
			tooLow = tried
			next.headroom = min(next.headroom+stride, (tooLow.headroom+enough.headroom+1)/2)
		}
	}
	if enough.headroom > guess.maxHeadroom() {
		tooLow.rank = math.Inf(1)
		tooLow.excessChanges = math.MaxInt
		return tooLow
	}
	enough.excessChanges = max(enough.changes-s.maxChanges, 0)
	enough.rank = enough.replicaHours
	if tooLow.headroom >= 0 && tooLow.replicaHours < enough.replicaHours {
		unused := (s.budget - enough.shortfall) / (tooLow.shortfall - enough.shortfall)
		enough.rank -= unused * (enough.replicaHours - tooLow.replicaHours)
	}
	enough.rank *= s.handicapOf(enough)
	return enough
}

func (s search) handicapOf(found solution) float64 {
	handicap := 1 + changeWorth*math.Log2(float64(found.changes+1))
	handicap *= 1 + freakWorth*min(found.freakShortfall, maxFreakShortfall)
	if found.minReplicas > s.minimums[0] {
		handicap *= 1 + minimumRisk
	}
	if !found.hasForecast() {
		handicap *= 1 + forecastWorth
	}
	return handicap
}

// cheapest takes the first of equal solutions. If none is within the budget, it takes the one that comes nearest.
func (search) cheapest(solutions []solution) solution {
	return slices.MinFunc(solutions, func(a, b solution) int {
		return cmp.Or(cmp.Compare(a.excessChanges, b.excessChanges), cmp.Compare(a.rank, b.rank), cmp.Compare(a.shortfall, b.shortfall), cmp.Compare(a.replicaHours, b.replicaHours))
	})
}

func inParallel[In, Out any](inputs []In, work func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var running sync.WaitGroup
	for i, input := range inputs {
		running.Go(func() { outputs[i] = work(input) })
	}
	running.Wait()
	return outputs
}
