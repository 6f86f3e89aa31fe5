package forecast

import (
	"math"
	"slices"
	"time"

	"hpad/internal/policy/calendar"
	"hpad/internal/policy/manifest"
)

const (
	// stepsPerCycle is how finely the shortest cycle is cut, and also the most steps of a lead time.
	stepsPerCycle = 60
	// keptCycles is the least number of the longest cycle that the series holds. With three, a weekly pattern outlasts one holiday.
	keptCycles = 3
	// maxKeptSteps is that many weeks of minutes. It bounds the model's memory.
	maxKeptSteps = keptCycles * 7 * 1440
	// fitSteps is how often the weights are fitted.
	fitSteps = 30
	// A model is used once it has learned from this many of its shortest cycle.
	warmUpCycles = 2
)

// Model forecasts the demand of one policy. It is not safe for concurrent use.
type Model struct {
	spec manifest.Forecast
	zone *time.Location
	step time.Duration
	// lead is the lead time in steps.
	lead int
	// cycles are ordered by their length.
	cycles []cycle

	past series
	// limit is the level above which a demand is a freak, and record is the highest level in the past that was none.
	limit, record                         level
	usualLevel, recentUnrest, usualUnrest average
	regression                            regression
	// open has the forecasts whose outcome is not known yet, each at its step's number modulo the length.
	open []openForecast
	// learned counts the forecasts whose outcome is known.
	learned int
	score   scorecard
	// nextFit is the step at which the weights are fitted next.
	nextFit int64
}

type openForecast struct {
	// step is 0 once the outcome is known.
	step     int64
	features features
	demand   float64
}

// New returns a model that knows nothing yet. The spec has its defaults, and period is the time between the policy's syncs.
func New(spec manifest.Forecast, period time.Duration) *Model {
	zone, _ := calendar.ParseZone(spec.TimeZone) // the policy is valid
	m := &Model{spec: spec, zone: zone}
	for _, seconds := range slices.Compact(slices.Sorted(slices.Values(spec.CycleSeconds))) {
		m.cycles = append(m.cycles, cycle{length: time.Duration(seconds) * time.Second, slack: 2})
	}
	m.cycles[0].slack = 1
	shortest, longest := m.cycles[0].length, m.cycles[len(m.cycles)-1].length
	lead := time.Duration(*spec.LeadSeconds) * time.Second
	m.step = max(min(shortest/stepsPerCycle, time.Minute), keptCycles*longest/maxKeptSteps, lead/stepsPerCycle, period, time.Second)
	m.lead = int((lead + m.step - 1) / m.step)
	// The extra steps are for a change of the clocks, and for what the features read before a repeat.
	kept := min(m.stepsIn(maxRepeats*longest), maxKeptSteps) + 2*earlierSteps
	m.past.ring = make([]level, kept)
	m.open = make([]openForecast, m.lead+1)
	m.forget()
	return m
}

func (m *Model) forget() {
	clear(m.past.ring)
	clear(m.open)
	*m = Model{spec: m.spec, zone: m.zone, step: m.step, lead: m.lead, cycles: m.cycles, past: series{ring: m.past.ring}, open: m.open}
	m.regression = newRegression(*m.spec.Percentile / 100)
}

func (m *Model) stepsIn(length time.Duration) int { return int((length + m.step/2) / m.step) }

// Step returns the model's resolution. A caller that feeds it the past should give it a value for each step.
func (m *Model) Step() time.Duration { return m.step }

// Reach returns how much of the past is worth feeding to a new model: all that it can hold, and a stretch to learn the weights on.
// That is a cycle, or all that the weights remember if the cycles are short.
func (m *Model) Reach() time.Duration {
	return time.Duration(len(m.past.ring))*m.step + max(m.cycles[len(m.cycles)-1].length, memorySteps*m.step)
}

// Observe adds the demand of all replicas together at a time. Times must not go back. It ignores NaN, which is no data.
func (m *Model) Observe(at time.Time, demand float64) {
	step := at.UnixMilli() / m.step.Milliseconds()
	if math.IsNaN(demand) || math.IsInf(demand, 0) || step <= 0 {
		return
	}
	demand = max(demand, 0)
	// After the clock was set back a little, the model waits for it. After a large step, what it knows lies in the future.
	if step < m.past.latest-earlierSteps {
		m.forget()
	}
	if step <= m.past.latest {
		m.past.raise(demand)
		return
	}
	m.learnUpTo(step)
	m.past.advance(step)
	m.past.raise(demand)
	if step >= m.nextFit {
		m.nextFit = (step/fitSteps + 1) * fitSteps
		m.limit = m.findLimit()
		m.record = min(m.past.highest(0, len(m.past.ring)), m.limit)
		m.regression.fit(m.usualLevel.value)
		for i := range m.cycles {
			m.findRepeats(&m.cycles[i], at)
		}
	}
	next := m.openAt(step)
	*next = openForecast{step: step, features: m.measure(demand)}
	next.demand = min(m.regression.predict(&next.features), m.ceiling(&next.features))
}

// ceiling keeps a sum of features from expecting a level that the demand has never had, unless it is now on its way to one.
func (m *Model) ceiling(f *features) float64 {
	const growth = 1.15
	demand := f[presentLevel]
	if demand > growth*m.record.value() {
		return growth*demand + f[riseOverLead]
	}
	return max(m.record.value(), growth*demand)
}

func (m *Model) openAt(step int64) *openForecast { return &m.open[step%int64(len(m.open))] }

// learnUpTo settles the forecasts whose lead time has passed by a step. The outcome of one is the highest demand from its own step to the end of that.
func (m *Model) learnUpTo(step int64) {
	for made := max(m.past.latest-int64(m.lead), 1); made <= m.past.latest && made+int64(m.lead) < step; made++ {
		forecast := m.openAt(made)
		ago := int(m.past.latest - made)
		// A gap may have hidden the peak. One missed step is only a sync that came late.
		if forecast.step != made || ago < m.lead-1 {
			continue
		}
		came := m.past.highest(0, ago).value()
		m.regression.learn(&forecast.features, came)
		m.score.add(forecast.demand, came)
		m.learned++
		forecast.step = 0
	}
}
