package prometheus

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
)

// stallTimeout is how long hpad waits for a stalled series before it treats the series as ended.
const stallTimeout = time.Hour

// stallWatch follows the age of one selector's series from read to read.
type stallWatch struct {
	freshness usage.Freshness
	// stalled is the last series that was seen to stall, and sampled the time of its last sample.
	// Prometheus drops such a series after its lookback, and a sum would then look whole again.
	stalled model.Metric
	sampled time.Time
}

// probes returns a probe for whether the stalled series has disappeared while its target still exists.
func (w *stallWatch) probes(e *evidence) []probe {
	if w.stalled == nil {
		return nil
	}
	// A series without a replica label cannot belong to an ended replica, so it is always awaited.
	sender := "vector(1)"
	if slices.ContainsFunc(replicaLabels, func(label model.LabelName) bool { return w.stalled[label] != "" }) {
		sender = upOf(w.stalled)
	}
	stalled := e.Series(matchersOf(w.stalled)...)
	return []probe{{fmt.Sprintf("%s unless on () %s%s unless on () (%s)", sender, stalled, e.offsetBy(0), e.endedAtZero(stalled)), &e.awaited}}
}

// endedAtZero returns a query for whether a series ended at 0 while its target still sends others, as when an emptied queue is deleted.
// The watch follows one series on behalf of all that disappeared, so all of them must have ended at 0.
func (e *evidence) endedAtZero(stalled string) string {
	lookback := fmt.Sprintf("[%s]%s", model.Duration(stallTimeout), e.offsetBy(0))
	live := e.Series() + e.offsetBy(0)
	goneWithValue := fmt.Sprintf("last_over_time(%s%s) != 0 unless %s", e.Series(), lookback, live)
	return fmt.Sprintf("last_over_time(%s%s) == 0 and on (job, instance) %s unless on () (%s)", stalled, lookback, live, goneWithValue)
}

// doubt says what has stalled, and how the wait for it ends.
func (w *stallWatch) doubt(e *evidence, age time.Duration) string {
	return fmt.Sprintf("%s; hpad waits until %s at the latest, and a new sample or a query that leaves the series out ends that sooner",
		usage.DoubtOfStall(e.withName(w.stalled).String(), age), timeOfDay(w.sampled.Add(e.Offset+stallTimeout)))
}

func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05 MST") }

// check returns the age of the oldest series that counts, if there is one, and a doubt if one has stalled.
func (w *stallWatch) check(e *evidence, isRelevant func(model.Metric) bool) (age *time.Duration, doubt string) {
	if len(e.awaited) > 0 && isRelevant(w.stalled) {
		if waited := e.now(e.awaited[0]).Sub(w.sampled); waited < stallTimeout {
			return &waited, w.doubt(e, waited)
		}
	}
	w.stalled = nil
	live := filterSeries(e.oldest, isRelevant)
	if len(live) == 0 {
		return nil, ""
	}
	oldest := slices.MinFunc(live, byValue)
	sampled := timeOf(oldest)
	oldestAge, hasStalled := w.freshness.Observe(sampled, e.now(oldest))
	// A query with a range longer than the lookback expects samples to be rare.
	if !hasStalled || e.Sparse || e.Range > promql.Lookback && oldestAge < e.Range/2 {
		return &oldestAge, ""
	}
	w.stalled = oldest.Metric
	w.sampled = sampled
	return &oldestAge, w.doubt(e, oldestAge)
}
