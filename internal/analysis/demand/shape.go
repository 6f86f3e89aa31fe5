package demand

import (
	"errors"
	"math"
	"time"
)

// Shape is a made-up load that moves between a base and a peak.
type Shape string

// The built-in shapes.
const (
	// Step is at the peak after the first tenth.
	Step Shape = "step"
	// Ramp rises evenly to the peak at half time, and falls again.
	Ramp Shape = "ramp"
	// Daily is a wave of 24 hours that starts at the base.
	Daily Shape = "daily"
	// Spike is at the peak for the second tenth.
	Spike Shape = "spike"
)

// Over returns the shape from start on.
func (s Shape) Over(start time.Time, length time.Duration, base, peak float64) (Demand, error) {
	if length < 10*time.Second {
		return Demand{}, errors.New("a shape lasts 10 s or more")
	}
	step := min(max((length/3600).Truncate(time.Second), time.Second), 15*time.Second)
	if err := checkSize(length, int(length/step)); err != nil {
		return Demand{}, err
	}
	d := Demand{Series: []Series{{Name: string(s)}}}
	for at := time.Duration(0); at < length+step; at += step {
		at := min(at, length)
		d.Times = append(d.Times, start.Add(at))
		d.Series[0].Values = append(d.Series[0].Values, base+(peak-base)*s.height(at, length))
	}
	return d, nil
}

// height is 0 at the base and 1 at the peak.
func (s Shape) height(at, length time.Duration) float64 {
	switch {
	case s == Ramp:
		return 1 - math.Abs(2*at.Seconds()/length.Seconds()-1)
	case s == Daily:
		return (1 - math.Cos(2*math.Pi*at.Hours()/24)) / 2
	case at < length/10, s == Spike && at >= length/5:
		return 0
	}
	return 1
}
