package agent

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"hpad/internal/usage"
	"hpad/scaler"
)

// usageSavePeriod is how much of what was learned a crash can lose.
const usageSavePeriod = time.Hour

// learning is when a worker last added to its usage history, and when it is to store that.
type learning struct {
	last, saveAt time.Time
	unsaved      bool
}

func measuresUsage(metrics []scaler.Metric) bool {
	return slices.ContainsFunc(metrics, func(m scaler.Metric) bool { return m.Type.IsResource() })
}

// learn adds what the sync has measured to the usage history. It comes last, so that it delays no scale.
func (w *worker) learn(ctx context.Context) {
	m, measured := w.meter.Load(), measuresUsage(w.policy.Metrics)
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
	span := min(now.Sub(w.learning.last), w.period)
	if len(uses) == 0 || span <= 0 {
		return
	}
	w.progress.Usage = w.progress.Usage.With(uses, m.request.Replicas, span, w.setup.WallClock().Truncate(time.Second))
	w.share()
	w.learning.last, w.learning.unsaved = now, true

	switch {
	case w.learning.saveAt.IsZero():
		// Policies that started together must not all be stored together.
		w.learning.saveAt = now.Add(usageSavePeriod - rand.N(usageSavePeriod/2))
	case !now.Before(w.learning.saveAt):
		w.learning.saveAt, w.learning.unsaved = now.Add(usageSavePeriod), false
		w.term.keeper.saveLater(w)
	}
}

// sample has the source fetch each replica's figures once. A read of memory brings CPU too, and plans no further probe.
func (m *meter) sample(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request := m.request
	request.Metric = scaler.Metric{Type: scaler.ResourceMetric, Name: string(scaler.Memory)}
	_, _ = m.source.Read(ctx, request) // Recall has the figures and the error
}

// leaveUsage has the term's last flush store what was learned, after all that is more urgent.
func (w *worker) leaveUsage() {
	if w.learning.unsaved {
		w.term.keeper.request(w, time.Now().Add(usageSavePeriod))
	}
}
