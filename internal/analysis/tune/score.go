package tune

import (
	"slices"

	"hpad/internal/analysis/simulate"
)

const (
	hoursPerDay = 24
	daysPerWeek = 7
	// minDays is the fewest days in which a freak one can be told from the others.
	minDays = 4
	// freakShare is the share of the days that may be freaks.
	freakShare = 0.15
)

// score is how a policy did in some hours.
type score struct {
	replicaHours float64
	changes      int
	// shortfall is that of ordinary days, and freakShortfall is what the worst days added to it.
	shortfall, freakShortfall float64
}

// isAsGoodAs reports whether a score costs no more than another, and is no further past either limit.
func (s score) isAsGoodAs(other score, budget float64, maxChanges int) bool {
	return s.replicaHours <= other.replicaHours && s.shortfall <= max(budget, other.shortfall) && s.changes <= max(maxChanges, other.changes)
}

// scoreOf counts the worst few days as no worse than the next. A policy that was sized for one spike of the past would cost
// several times too much on all other days, and would still be too small for the next freak.
func scoreOf(hours simulate.Hours) score {
	s := score{replicaHours: hours.ReplicaHours(), changes: hours.Changes(), shortfall: hours.Shortfall()}
	total := hours.Worst()
	if len(hours) < minDays*hoursPerDay || total.Unserved == 0 {
		return s
	}
	var days []float64
	for day := range slices.Chunk(hours, hoursPerDay) {
		days = append(days, day.Worst().Unserved)
	}
	ordinary := slices.Sorted(slices.Values(days))[len(days)-1-freakDays(len(days))]
	var excess float64
	for i, unserved := range days {
		// What came on the same day of another week is a pattern, however rare.
		repeated := 0.0
		for other := i % daysPerWeek; other < len(days); other += daysPerWeek {
			if other != i {
				repeated = max(repeated, days[other])
			}
		}
		excess += max(unserved-max(ordinary, repeated), 0)
	}
	s.freakShortfall = min(excess/total.Demand, s.shortfall)
	s.shortfall -= s.freakShortfall
	return s
}

func freakDays(days int) int { return max(int(freakShare*float64(days)+0.5), 1) }
