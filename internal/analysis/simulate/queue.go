package simulate

import (
	"math"
	"time"
)

// queue is a backlog that is worked off in the order of arrival. Jobs flow like a fluid, so they come in fractions.
// Its times are seconds since the start of the run.
type queue struct {
	maxWait float64
	now     float64
	backlog float64
	// arrived counts all jobs so far, so it is also the number in line of the next job.
	arrived float64
	// undue has the arrivals that are younger than maxWait, oldest first.
	undue []arrivals
	// peaks has the highest backlog in each of some equal parts of the run, for the chart.
	peaks    []float64
	peakSpan float64
}

// arrivals are the jobs that came at one rate in one stretch of time.
type arrivals struct {
	from, until float64
	rate        float64
	// first is the number in line of the first of them.
	first float64
	// tally is the load of the hour in which they came.
	tally *Load
}

func newQueue(maxWait, length time.Duration) *queue {
	return &queue{maxWait: maxWait.Seconds(), peaks: make([]float64, pageWidth), peakSpan: length.Seconds() / pageWidth}
}

// pass lets some seconds go by, in which jobs arrive at one rate and are taken at another.
// Jobs that turn out late go to the tally of the hour in which they came, where perReplicaHour jobs count as 1.
func (q *queue) pass(seconds, arriving, taken float64, tally *Load, perReplicaHour float64) {
	end := q.now + seconds
	if arriving > 0 {
		q.undue = append(q.undue, arrivals{from: q.now, until: end, rate: arriving, first: q.arrived, tally: tally})
	}
	for len(q.undue) > 0 {
		oldest := q.undue[0]
		oldest.tally.Unserved += q.late(oldest, end, taken) / perReplicaHour
		if oldest.until+q.maxWait > end {
			break
		}
		q.undue = q.undue[1:]
	}
	q.recordPeaks(end, arriving-taken)
	q.backlog = max(q.backlog+(arriving-taken)*seconds, 0)
	q.arrived += arriving * seconds
	q.now = end
}

// late returns how many of some arrivals are still in line when their time is up, from now until end.
func (q *queue) late(a arrivals, end, taken float64) float64 {
	from, until := max(a.from+q.maxWait, q.now), min(a.until+q.maxWait, end)
	if until <= from {
		return 0
	}
	// ahead is how many jobs stand before the one whose time is up at t. It is negative if that one has been taken.
	ahead := func(t float64) float64 {
		number := a.first + a.rate*(t-q.maxWait-a.from)
		return number - (q.arrived - q.backlog + taken*(t-q.now))
	}
	return a.rate * (until - from) * shareAboveZero(ahead(from), ahead(until))
}

// recordPeaks notes the backlog from now until end, while it grows at a rate.
func (q *queue) recordPeaks(end, growth float64) {
	for i := int(q.now / q.peakSpan); i < len(q.peaks) && float64(i)*q.peakSpan < end; i++ {
		from, until := max(float64(i)*q.peakSpan, q.now), min(float64(i+1)*q.peakSpan, end)
		q.peaks[i] = max(q.peaks[i], q.backlog+growth*(from-q.now), q.backlog+growth*(until-q.now))
	}
}

// shareAboveZero returns the part of a straight line from a to b that lies above 0.
func shareAboveZero(a, b float64) float64 {
	// Rounding must not make a job late that waits exactly as long as it may.
	const negligible = 1e-6
	if max(a, b) < negligible {
		return 0
	}
	return (max(a, 0) + max(b, 0)) / (math.Abs(a) + math.Abs(b))
}
