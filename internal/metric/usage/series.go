package usage

import (
	"slices"
	"time"

	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/sources"
)

// MinWindow is the shortest time that a rate is averaged over, unless the config asks for less.
const MinWindow = 5 * time.Second

// Window is the time that a rate is averaged over, unless the config sets one. A burst cannot wait for a long average.
func Window(period time.Duration, hurried bool) time.Duration {
	if hurried {
		return MinWindow
	}
	return max(period, MinWindow)
}

// Series is the recent history of a counter.
type Series struct {
	points []point
}

type point struct {
	time  time.Time
	total float64
	rate  float64
}

// AddTotal adds a reading of the counter.
func (s *Series) AddTotal(at time.Time, total float64, request sources.Request) {
	s.add(point{time: at, total: total}, request)
}

// AddRate adds a reading of how fast the counter grows. It assumes that the rate changed linearly since the last reading.
func (s *Series) AddRate(at time.Time, rate float64, request sources.Request) {
	p := point{time: at, rate: rate}
	if len(s.points) > 0 {
		last := s.points[len(s.points)-1]
		p.total = last.total + (last.rate+rate)/2*at.Sub(last.time).Seconds()
	}
	s.add(p, request)
}

func (s *Series) add(p point, request sources.Request) {
	if len(s.points) > 0 {
		switch last := s.points[len(s.points)-1]; {
		case p.time.Equal(last.time):
			return
		case p.time.Before(last.time) || p.total < last.total:
			s.points = nil // the clock or the counter was reset
		}
	}
	// Old points are dropped, because an average that spans an outage says little about the present. The 15 s allow for slow syncs.
	keep := request.Window + request.Period + 15*time.Second
	s.points = slices.DeleteFunc(s.points, func(old point) bool { return p.time.Sub(old.time) > keep })
	s.points = append(s.points, p)
}

// Rate returns the growth per second over the window, or over as much of it as a new series has.
func (s *Series) Rate(window time.Duration) (scaler.Sample, error) {
	if len(s.points) < 2 {
		return scaler.Sample{}, sources.ErrWarmingUp
	}
	// Backends sample on their own clocks, so points one window apart can be a second short of it.
	nearly := func(d time.Duration) time.Duration { return d - min(d/5, 1100*time.Millisecond) }
	first := s.points[0]
	last := s.points[len(s.points)-1]
	for _, p := range s.points {
		if (last.time.Sub(p.time)-window).Abs() < (last.time.Sub(first.time)-window).Abs() && last.time.Sub(p.time) >= nearly(window) {
			first = p
		}
	}
	span := last.time.Sub(first.time)
	if span < nearly(min(window, MinWindow)) {
		return scaler.Sample{}, sources.ErrWarmingUp
	}
	value := quantity.Round((last.total - first.total) / span.Seconds())
	return scaler.Sample{Value: value, Time: last.time.Round(0), Window: span.Round(time.Second)}, nil
}
