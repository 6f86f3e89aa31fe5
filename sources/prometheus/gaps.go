package prometheus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
)

const (
	// maxSuspects limits how many series of one selector have their samples fetched in a sync, at one request each.
	maxSuspects = 3
	// maxSamples is how many samples a range may have for all of its series to be fetched.
	maxSamples = 50_000
	// A series counts as new if this many successful scrapes lacked it. After fewer, its target may have just started or recovered.
	scrapesBeforeNew = 3
	// A new replica may take this long to be scraped.
	discoveryTime = time.Minute
)

// findGap returns a doubt if a stretch of the selector's range has no samples, where it should have some.
//
// A series that existed before the range and is still live must cover the whole range.
// Series that come and go only have to cover it together.
func (e *evidence) findGap(ctx context.Context, server *backend.Server, owners seriesOwners) (string, error) {
	isRelevant := owners.filter(e.oldest)
	if len(e.inRange) == 0 {
		if live := filterSeries(e.oldest, isRelevant); e.Accumulates && len(live) > 0 {
			return fmt.Sprintf("%s has no sample in its range of %s", e.withName(slices.MinFunc(live, byValue).Metric), model.Duration(e.Range)), nil
		}
		return "", nil
	}
	lasting := filterSeries(e.sparsest, func(series model.Metric) bool {
		// A new replica may have the name or the address of an ended one, and so continue its series.
		return isRelevant(series) && !owners.startedWithin(series, e.Offset+e.Range+discoveryTime)
	})
	for _, suspect := range suspects(slices.Concat(lasting, filterSeries(e.silent, isRelevant))) {
		labels := e.withName(suspect.Metric)
		samples, err := e.fetch(ctx, server, matchersOf(suspect.Metric), func(series model.Metric) bool {
			return series.Equal(labels) || e.Name == "" && len(series) == len(labels)+1
		})
		if doubt := e.doubtOfGap(labels.String(), samples); doubt != "" || err != nil {
			return doubt, err
		}
	}
	switch {
	case len(lasting) > 0:
		return "", nil
	case e.inRange[0].Value > maxSamples:
		return fmt.Sprintf("no series of %s has been sampled for all of its range of %s", e.Selector, model.Duration(e.Range)), nil
	}
	// The series of ended replicas are still part of a sum, but of no running replica's value.
	samples, err := e.fetch(ctx, server, nil, func(series model.Metric) bool { return !owners.perReplica || isRelevant(series) })
	doubt := e.doubtOfGap(e.String(), samples)
	if doubt == "" || err != nil {
		return doubt, err
	}
	isNew, err := e.gapEndsWithNewSeries(ctx, server, samples)
	if isNew {
		return "", nil
	}
	return doubt, err
}

// gapEndsWithNewSeries reports whether the last gap is only the time before a series began, while its target was scraped without it.
// A counter of errors begins so, with the first error.
func (e *evidence) gapEndsWithNewSeries(ctx context.Context, server *backend.Server, matrix model.Matrix) (bool, error) {
	now := e.rangeEnd()
	times := sampleTimes(matrix)
	began, _ := lastGap(times, now.Add(-e.Range), now)
	i := slices.IndexFunc(times, func(series []time.Time) bool { return len(series) > 0 && series[0].Equal(began) })
	if i < 0 {
		return false, nil
	}
	targets, err := server.Samples(ctx, fmt.Sprintf("%s[%s]%s", upOf(matrix[i].Metric), model.Duration(e.Range+promql.Lookback), e.offsetBy(e.latency)))
	return slices.ContainsFunc(targets, func(up *model.SampleStream) bool { return wasScrapedBefore(up, began) }), err
}

// wasScrapedBefore reports whether several scrapes in a row had succeeded when the one at the given time came.
func wasScrapedBefore(up *model.SampleStream, at time.Time) bool {
	var scrapes []time.Time
	for _, sample := range up.Values {
		if sample.Value == 1 && !sample.Timestamp.Time().After(at) {
			scrapes = append(scrapes, sample.Timestamp.Time())
		}
	}
	if len(scrapes) <= scrapesBeforeNew {
		return false
	}
	_, hasGap := lastGap([][]time.Time{scrapes}, scrapes[len(scrapes)-1-scrapesBeforeNew], at)
	return !hasGap
}

// suspects returns the series with the fewest samples of each job, since each job has a scrape interval of its own.
func suspects(sampleCounts model.Vector) model.Vector {
	slices.SortFunc(sampleCounts, byValue)
	var picked model.Vector
	for _, series := range sampleCounts {
		sameJob := func(other *model.Sample) bool { return other.Metric[model.JobLabel] == series.Metric[model.JobLabel] }
		if len(picked) < maxSuspects && !slices.ContainsFunc(picked, sameJob) {
			picked = append(picked, series)
		}
	}
	return picked
}

func matchersOf(series model.Metric) promql.Matchers {
	var matchers promql.Matchers
	for _, label := range slices.Sorted(maps.Keys(series)) {
		if label != model.MetricNameLabel {
			matchers = append(matchers, promql.OneOf(label, string(series[label])))
		}
	}
	return matchers
}

// fetch returns the samples of the wanted series. It also reads from before the range, to learn the scrape interval even if a gap fills the range.
func (e *evidence) fetch(ctx context.Context, server *backend.Server, matchers promql.Matchers, wanted func(model.Metric) bool) (model.Matrix, error) {
	span := model.Duration(e.Range + min(e.Range, promql.Lookback))
	matrix, err := server.Samples(ctx, fmt.Sprintf("%s[%s]%s", e.Series(matchers...), span, e.offsetBy(e.latency)))
	return slices.DeleteFunc(slices.Clone(matrix), func(series *model.SampleStream) bool { return !wanted(series.Metric) }), err
}

func (e *evidence) doubtOfGap(name string, matrix model.Matrix) string {
	if len(matrix) == 0 {
		return ""
	}
	now := e.rangeEnd()
	switch end, found := lastGap(sampleTimes(matrix), now.Add(-e.Range), now); {
	case !found:
		return ""
	case end.Equal(now):
		return fmt.Sprintf("%s has stopped getting samples, so its range of %s reads low; hpad waits until the range has left the gap, or the query leaves the series out", name, model.Duration(e.Range))
	case !slices.ContainsFunc(matrix, mayHaveCounted):
		return "" // a new service that has had no request reads 0 over any range
	default:
		return fmt.Sprintf("%s has a gap in its samples before %s, so its range of %s reads low", name, timeOfDay(end), model.Duration(e.Range))
	}
}

// mayHaveCounted reports false only for a series that has several samples, all of them 0.
func mayHaveCounted(series *model.SampleStream) bool {
	return len(series.Values) < 2 || slices.ContainsFunc(series.Values, func(sample model.SamplePair) bool { return sample.Value != 0 })
}

// sampleTimes returns the times of each series' samples.
func sampleTimes(matrix model.Matrix) [][]time.Time {
	times := make([][]time.Time, len(matrix))
	for i, series := range matrix {
		for _, sample := range series.Values {
			times[i] = append(times[i], sample.Timestamp.Time())
		}
		for _, sample := range series.Histograms {
			times[i] = append(times[i], sample.Timestamp.Time())
		}
	}
	return times
}

// lastGap returns the end of the last stretch of a range in which none of the series has a sample, though one was due.
func lastGap(samples [][]time.Time, from, to time.Time) (end time.Time, found bool) {
	interval := usualInterval(samples)
	times := slices.DeleteFunc(slices.Concat(samples...), func(t time.Time) bool { return t.Before(from) })
	slices.SortFunc(times, time.Time.Compare)
	span := to.Sub(from)
	// One missed scrape is no gap, nor is a stretch that costs the result less than 2%.
	longestStep := max(interval*5/2, span/50)
	// Samples take time to arrive, so the end of the range gets more room.
	if len(times) == 0 || to.Sub(times[len(times)-1]) > max(longestStep, span/10) {
		return to, true
	}
	for i := len(times) - 1; i > 0; i-- {
		if times[i].Sub(times[i-1]) > longestStep {
			return times[i], true
		}
	}
	// Prometheus makes up for the start of a range only if the first sample is about one interval from it.
	return times[0], times[0].Sub(from) > max(interval*6/5, span/50)
}

// usualInterval is the median time between a series' samples, and 0 if none has two.
func usualInterval(samples [][]time.Time) time.Duration {
	var steps []time.Duration
	for _, times := range samples {
		for i := 1; i < len(times); i++ {
			steps = append(steps, times[i].Sub(times[i-1]))
		}
	}
	if len(steps) == 0 {
		return 0
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}
