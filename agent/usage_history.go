package agent

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// usageSavePeriod is how much of the measured use a crash can lose.
const usageSavePeriod = time.Hour

// usageTimes is when a worker last added to its usage history, and when it is to store that.
type usageTimes struct {
	last, saveAt time.Time
	unsaved      bool
}

func measuresUsage(metrics []scaler.Metric) bool {
	return slices.ContainsFunc(metrics, func(m scaler.Metric) bool { return m.Type.IsResource() })
}

// recordUsage adds what the sync has measured to the usage history. It comes last, so that it delays no scale.
func (w *worker) recordUsage(ctx context.Context) {
	m := w.usageReader.Load()
	measured := measuresUsage(w.policy.Metrics)
	source, recalls := m.source.(usage.Recaller)
	if !recalls || !measured && !w.setup.SampleUsage {
		return
	}
	if !measured {
		m.sample(ctx)
	}
	uses, gap := source.Recall(m.request)
	w.usageGap.Store(&gap)
	// A sync that comes early stands for less time, and one that comes late for no more: no one watched in between.
	now := time.Now()
	span := min(now.Sub(w.usageTimes.last), w.period)
	if len(uses) == 0 || span <= 0 {
		return
	}
	w.progress.Usage = w.progress.Usage.With(uses, m.request.Replicas, span, w.setup.WallClock().Truncate(time.Second))
	w.publishProgress()
	w.usageTimes.last = now
	w.usageTimes.unsaved = true

	switch {
	case w.usageTimes.saveAt.IsZero():
		// Policies that started together must not all be stored together.
		w.usageTimes.saveAt = now.Add(usageSavePeriod - rand.N(usageSavePeriod/2))
	case !now.Before(w.usageTimes.saveAt):
		w.usageTimes.saveAt = now.Add(usageSavePeriod)
		w.usageTimes.unsaved = false
		w.session.stateWriter.saveLater(w)
	}
}

// sample has the source fetch each replica's figures once. A read of memory brings CPU too, and plans no further probe.
func (m *usageReader) sample(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request := m.request
	request.Metric = scaler.Metric{Type: scaler.ResourceMetric, Name: string(scaler.Memory)}
	_, _ = m.source.Read(ctx, request) // Recall has the figures and the error
}

// saveUsageLast has the session's last flush store the measured use, after all that is more urgent.
func (w *worker) saveUsageLast() {
	if w.usageTimes.unsaved {
		w.session.stateWriter.request(w, time.Now().Add(usageSavePeriod))
	}
}
