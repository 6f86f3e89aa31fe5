package prometheus

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/promql"
	"hpad/internal/usage"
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
		sender = promql.Series("up", matchersOf(model.Metric{model.JobLabel: w.stalled[model.JobLabel], model.InstanceLabel: w.stalled[model.InstanceLabel]}))
	}
	return []probe{{fmt.Sprintf("%s unless on () %s%s", sender, e.Series(matchersOf(w.stalled)...), e.back(0)), &e.awaited}}
}

// check returns the age of the oldest series that counts, if there is one, and a doubt if one has stalled.
func (w *stallWatch) check(e *evidence, counts func(model.Metric) bool) (age *time.Duration, doubt string) {
	if len(e.awaited) > 0 && counts(w.stalled) {
		if waited := e.now(e.awaited[0]).Sub(w.sampled); waited < stallMemory {
			return &waited, usage.DoubtOfStall(e.named(w.stalled).String(), waited)
		}
	}
	w.stalled = nil
	live := only(e.oldest, counts)
	if len(live) == 0 {
		return nil, ""
	}
	oldest := slices.MinFunc(live, byValue)
	sampled := time.UnixMilli(int64(oldest.Value*1000 + 0.5))
	oldestAge, hasStalled := w.freshness.Observe(sampled, e.now(oldest))
	// A query with a range longer than the lookback expects samples to be rare.
	if !hasStalled || e.Range > promql.Lookback && oldestAge < e.Range/2 {
		return &oldestAge, ""
	}
	w.stalled = oldest.Metric
	w.sampled = sampled
	return &oldestAge, usage.DoubtOfStall(e.named(oldest.Metric).String(), oldestAge)
}
