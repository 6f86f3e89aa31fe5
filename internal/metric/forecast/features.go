package forecast

import "math"

// These are the places of the features that come from the recent past. Each is in the unit of the demand, and none is negative.
const (
	presentLevel = iota
	usualLevel
	// After a dip, the demand tends to come back.
	belowRecentMean
	belowRecentPeak
	belowEarlierPeak
	// A rise tends to go on.
	lastRise
	riseOverLead
	// A demand that has been restless tends to stay so.
	recentUnrest
	usualUnrest

	recentFeatures
)

const (
	// maxCycles is the most that a policy can name.
	maxCycles   = 3
	maxFeatures = recentFeatures + maxCycles*featuresPerCycle
)

// These are stretches of the past, in steps. With the default cycles, a step is a minute.
const (
	recentSteps  = 12
	earlierSteps = 60
	unrestSteps  = 720
	usualSteps   = 2880
)

// freakFactor is how far above the usual peak a demand is still remembered as it was.
const freakFactor = 1.5

type features [maxFeatures]float64

// measure returns the features at the start of the latest step.
func (m *Model) measure(demand float64) (f features) {
	// A freak spike is served while it lasts, but must not set what is expected for hours after.
	tamed := min(demand, m.limit.value())
	below := func(l level) float64 {
		if l == missing {
			return 0
		}
		return max(min(l, m.limit).value()-demand, 0)
	}
	riseFrom := func(ago int, to float64) float64 {
		if earlier := m.past.at(ago); earlier != missing {
			return max(to-earlier.value(), 0)
		}
		return 0
	}
	m.usualLevel.add(tamed, usualSteps)
	m.recentUnrest.add(riseFrom(m.lead, tamed), earlierSteps)
	m.usualUnrest.add(riseFrom(m.lead, tamed), unrestSteps)
	recentMean, _ := m.past.mean(0, recentSteps, m.limit)

	f[presentLevel] = demand
	f[usualLevel] = m.usualLevel.value
	f[belowRecentMean] = max(recentMean-demand, 0)
	f[belowRecentPeak] = below(m.past.highest(1, recentSteps))
	f[belowEarlierPeak] = below(m.past.highest(1, earlierSteps))
	f[lastRise] = riseFrom(1, demand)
	f[riseOverLead] = riseFrom(m.lead, demand)
	f[recentUnrest] = m.recentUnrest.value
	f[usualUnrest] = m.usualUnrest.value
	for i := range m.cycles {
		values := m.cycleFeatures(&m.cycles[i], demand)
		copy(f[recentFeatures+i*featuresPerCycle:], values[:])
	}
	return f
}

// findLimit returns the level above which a demand is a freak. That is judged by the usual peak:
// the highest level that lies over half a day, or half a cycle, from the very highest.
func (m *Model) findLimit() level {
	near := m.stepsIn(min(m.cycles[len(m.cycles)-1].length, day) / 2)
	top := m.past.lastAt(m.past.highest(0, len(m.past.ring)))
	usual := max(m.past.highest(0, top-near), m.past.highest(top+near, len(m.past.ring)))
	if usual == missing {
		return levelOf(math.Inf(1))
	}
	return levelOf(freakFactor * usual.value())
}
