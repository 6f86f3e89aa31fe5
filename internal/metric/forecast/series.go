package forecast

import (
	"math"
	"slices"
)

// level is a demand in 16 bits: the exponent of a float32 and the first 8 bits of its fraction. It is within 0.2% of the true value.
// Levels compare as their values do, and three weeks of minutes take 60 kB.
type level uint16

// missing is below every other level, so that it never wins a maximum.
const missing level = 0

// droppedBits is how many bits of a float32's fraction a level lacks.
const droppedBits = 15

func levelOf(demand float64) level {
	bits := math.Float32bits(float32(min(demand, math.MaxFloat32/2)))
	const half = 1 << (droppedBits - 1)
	return level((bits+half)>>droppedBits) + 1
}

func (l level) value() float64 { return float64(math.Float32frombits(uint32(l-1) << droppedBits)) }

// series has the highest demand of each recent step. Steps are numbered from the Unix epoch.
type series struct {
	ring []level
	// latest is the step of the last value.
	latest int64
}

// advance makes a later step the latest, and marks it and those in between as missing.
func (s *series) advance(step int64) {
	for n := max(s.latest+1, step-int64(len(s.ring))); n <= step; n++ {
		s.ring[n%int64(len(s.ring))] = missing
	}
	s.latest = step
}

// raise adds a value to the latest step.
func (s *series) raise(demand float64) {
	place := &s.ring[s.latest%int64(len(s.ring))]
	*place = max(*place, levelOf(demand))
}

// at returns the level of some steps before the latest.
func (s *series) at(ago int) level {
	if ago < 0 || ago >= len(s.ring) || int64(ago) > s.latest {
		return missing
	}
	return s.ring[(s.latest-int64(ago))%int64(len(s.ring))]
}

// runs returns the levels from some steps ago back to some more, in two parts, since the ring may wrap around.
func (s *series) runs(newest, oldest int) [2][]level {
	newest = max(newest, 0)
	oldest = min(oldest, len(s.ring)-1, int(min(s.latest, math.MaxInt32)))
	if newest > oldest {
		return [2][]level{}
	}
	start := int((s.latest - int64(oldest)) % int64(len(s.ring)))
	end := start + oldest - newest + 1
	return [2][]level{s.ring[start:min(end, len(s.ring))], s.ring[:max(end-len(s.ring), 0)]}
}

// highest returns the highest level from some steps ago back to some more.
func (s *series) highest(newest, oldest int) level {
	top := missing
	for _, run := range s.runs(newest, oldest) {
		if len(run) > 0 {
			top = max(top, slices.Max(run))
		}
	}
	return top
}

// lastAt returns how many steps ago the series last had a level, which it must have had.
func (s *series) lastAt(l level) (ago int) {
	for s.at(ago) != l {
		ago++
	}
	return ago
}

// mean returns the mean of the same stretch, with no level counted as more than limit. It is not known if all of them are missing.
func (s *series) mean(newest, oldest int, limit level) (mean float64, known bool) {
	var sum, count float64
	for _, run := range s.runs(newest, oldest) {
		for _, l := range run {
			if l != missing {
				sum += min(l, limit).value()
				count++
			}
		}
	}
	return sum / max(count, 1), count > 0
}

// average follows a value, and remembers about its last memory values. Until it has had that many, it is their plain mean.
type average struct {
	value, count float64
}

func (a *average) add(value, memory float64) {
	a.count = min(a.count+1, memory)
	a.value += (value - a.value) / a.count
}
