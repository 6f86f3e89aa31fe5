package prometheus

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
)

// stallMemory is how long a stalled series is waited for. After that it is taken to have ended.
const stallMemory = time.Hour

// stallWatch follows the age of one selector's series from read to read.
type stallWatch struct {
	freshness usage.Freshness
	// stalled is the last series that was seen to stall, and sampled the time of its last sample.
	// Prometheus drops such a series after its lookback, and a sum would then look whole again.
	stalled model.Metric
	sampled time.Time
}

// probes asks whether the stalled series is gone, though whatever sent it has not ended.
func (w *stallWatch) probes(e *evidence) []probe {
	if w.stalled == nil {
		return nil
	}
	// A series that names no sender cannot be an ended replica's.
	sender := "vector(1)"
	if slices.ContainsFunc(replicaLabels, func(label model.LabelName) bool { return w.stalled[label] != "" }) {
		sender = upOf(w.stalled)
	}
	stalled := e.Series(matchersOf(w.stalled)...)
	return []probe{{fmt.Sprintf("%s unless on () %s%s unless on () (%s)", sender, stalled, e.back(0), e.endedAtZero(stalled)), &e.awaited}}
}

// endedAtZero asks whether a series was last 0 while its sender goes on with others, as that of a queue which was emptied and deleted.
// The watch follows one series for all that are gone, so none of those may have had another value.
func (e *evidence) endedAtZero(stalled string) string {
	memory := fmt.Sprintf("[%s]%s", model.Duration(stallMemory), e.back(0))
	live := e.Series() + e.back(0)
	goneWithValue := fmt.Sprintf("last_over_time(%s%s) != 0 unless %s", e.Series(), memory, live)
	return fmt.Sprintf("last_over_time(%s%s) == 0 and on (job, instance) %s unless on () (%s)", stalled, memory, live, goneWithValue)
}

// doubt says what has stalled, and how the wait for it ends.
func (w *stallWatch) doubt(e *evidence, age time.Duration) string {
	return fmt.Sprintf("%s; hpad waits until %s at the latest, and a new sample or a query that leaves the series out ends that sooner",
		usage.DoubtOfStall(e.named(w.stalled).String(), age), timeOfDay(w.sampled.Add(e.Offset+stallMemory)))
}

func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05 MST") }

// check returns the age of the oldest series that counts, if there is one, and a doubt if one has stalled.
func (w *stallWatch) check(e *evidence, counts func(model.Metric) bool) (age *time.Duration, doubt string) {
	if len(e.awaited) > 0 && counts(w.stalled) {
		if waited := e.now(e.awaited[0]).Sub(w.sampled); waited < stallMemory {
			return &waited, w.doubt(e, waited)
		}
	}
	w.stalled = nil
	live := only(e.oldest, counts)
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
