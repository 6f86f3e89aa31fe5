package forecast

import (
	"time"

	"hpad/internal/policy/manifest"
)

// Past is the demand of a stretch of time, gathered for a new model to learn from. Four weeks of minutes take 480 kB.
type Past struct {
	Since, Until time.Time
	Step         time.Duration
	steps        []pastStep
}

// pastStep has the two values of a step that a model uses.
type pastStep struct {
	first, peak float32
	isKnown     bool
}

// NewPast returns an empty past that ends at a time, and is as long as the model has use for.
func (m *Model) NewPast(until time.Time) *Past {
	p := &Past{Since: until.Add(-m.Reach()), Until: until, Step: m.step.Truncate(time.Millisecond)}
	p.steps = make([]pastStep, p.placeOf(until)+1)
	return p
}

func (p *Past) placeOf(at time.Time) int {
	return int(at.UnixMilli()/p.Step.Milliseconds() - p.Since.UnixMilli()/p.Step.Milliseconds())
}

func (p *Past) timeOf(place int) time.Time {
	return time.UnixMilli((p.Since.UnixMilli()/p.Step.Milliseconds() + int64(place)) * p.Step.Milliseconds())
}

// Add records the demand at a time. Within a step, times must not go back.
func (p *Past) Add(at time.Time, demand float64) { p.add(p.placeOf(at), demand) }

// Hold records that a demand lasted through the steps that lie between two times.
func (p *Past) Hold(from, until time.Time, demand float64) {
	for place := max(p.placeOf(from)+1, 0); place < min(p.placeOf(until), len(p.steps)); place++ {
		p.add(place, demand)
	}
}

func (p *Past) add(place int, demand float64) {
	if place < 0 || place >= len(p.steps) {
		return
	}
	step := &p.steps[place]
	if !step.isKnown {
		*step = pastStep{first: float32(demand), isKnown: true}
	}
	step.peak = max(step.peak, float32(demand))
}

// Known returns for how much of the time the demand is known.
func (p *Past) Known() (known time.Duration) {
	for _, step := range p.steps {
		if step.isKnown {
			known += p.Step
		}
	}
	return known
}

// FillFrom closes the gaps that another past of the same stretch can close, and returns how long those were.
func (p *Past) FillFrom(other *Past) (filled time.Duration) {
	for i, step := range other.steps {
		if step.isKnown && !p.steps[i].isKnown {
			p.steps[i] = step
			filled += p.Step
		}
	}
	return filled
}

// RatioTo returns how many times as high the demand has lately been as in another past of the same stretch.
// That is not known if they have too little in common.
func (p *Past) RatioTo(other *Past) (ratio float64, known bool) {
	var own, others float64
	common := 0
	for i := len(p.steps) - 1; i >= 0 && common < scoreSteps; i-- {
		if p.steps[i].isKnown && other.steps[i].isKnown {
			own += float64(p.steps[i].first)
			others += float64(other.steps[i].first)
			common++
		}
	}
	if common < fitSteps || own == 0 || others == 0 {
		return 0, false
	}
	return own / others, true
}

// Learn feeds a past to a new model. It returns the start of the last step that had a value, from which the caller goes on.
func (m *Model) Learn(past *Past) (last time.Time) {
	for place, step := range past.steps {
		if step.isKnown {
			last = past.timeOf(place)
			m.Observe(last, float64(step.first))
			m.Observe(last, float64(step.peak))
		}
	}
	return last
}

// SetMode changes the one setting that has no bearing on what the model has learned.
func (m *Model) SetMode(mode manifest.ForecastMode) { m.spec.Mode = mode }
