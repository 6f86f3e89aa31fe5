package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/usage"
	"hpad/internal/workload"
	"hpad/scaler"
)

// worker runs one policy. Only its own goroutine uses the fields after the first group.
type worker struct {
	log      hclog.Logger
	wake     chan struct{}
	snapshot atomic.Pointer[status.Snapshot]
	// finishBy is when the current or next sync must have ended, if drivers keep their deadlines.
	finishBy atomic.Pointer[time.Time]
	// claimed is closed once the worker has made its first bid for a target.
	claimed chan struct{}

	setup          workload.Setup
	hpa            manifest.HPA
	policy         scaler.Policy
	period, window time.Duration
	owners         *owners
	// earlier is closed once the policies before this one have made their first bids.
	earlier     <-chan struct{}
	markClaimed func()

	target workload.ID
	// open is nil until the target is resolved and ours. Close ends its life.
	open  *workload.Workload
	close context.CancelFunc

	history scaler.History
	clock   clock
	journal journal
	// recorded is set if the trace has the last sync, so that the next can follow on from it.
	recorded bool
}

func newWorker(hpa manifest.HPA, setup workload.Setup, owners *owners, previous *worker) *worker {
	w := &worker{
		log:     setup.Log.With("policy", hpa.Key().String()),
		wake:    make(chan struct{}, 1),
		claimed: make(chan struct{}),
		setup:   setup,
		hpa:     hpa,
		policy:  hpa.Spec.Policy(),
		period:  hpa.Spec.SyncPeriod(setup.SyncPeriod),
		owners:  owners,
		close:   func() {},
		clock:   clock{wall: setup.WallClock},
	}
	w.window = max(w.period, usage.MinWindow)
	if setup.CPUWindow != nil {
		w.window = *setup.CPUWindow
	}
	if previous != nil {
		w.earlier = previous.claimed
	}
	w.markClaimed = sync.OnceFunc(func() { close(w.claimed) })
	w.journal = journal{log: w.log, open: map[string]*entry{}}
	w.snapshot.Store(&status.Snapshot{HPA: hpa, Since: setup.WallClock()})
	w.finishBy.Store(new(time.Now().Add(longestSync)))
	return w
}

func (w *worker) run(ctx context.Context) {
	defer func() { w.close() }()
	tick := time.Now()
	for due := tick; ctx.Err() == nil; {
		deferred := w.sync(ctx, due)
		// A sync that overran skips the ticks that it missed.
		if now := time.Now(); !tick.After(now) {
			tick = tick.Add(now.Sub(tick).Truncate(w.period) + w.period)
		}
		w.finishBy.Store(new(tick.Add(longestSync)))
		due = w.sleep(ctx, tick, deferred)
	}
}

// sleep waits for the next tick or, after a deferred write, for the target to become free.
func (w *worker) sleep(ctx context.Context, tick time.Time, deferred bool) (due time.Time) {
	timer := time.NewTimer(time.Until(tick))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return tick
		case <-timer.C:
			// After a long suspension, what the sync sees is not the state at its tick.
			if time.Since(tick) > w.period {
				return time.Now()
			}
			return tick
		case <-w.wake:
			if deferred {
				return time.Now()
			}
		}
	}
}

// Wake implements [workload.Listener].
func (w *worker) Wake() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Warn implements [workload.Listener].
func (w *worker) Warn(reason, message string) {
	w.log.Warn("replica trouble", "reason", reason, "detail", text.Line(message))
}

// publish replaces the snapshot with an edited copy.
func (w *worker) publish(edit func(*status.Snapshot)) {
	before := w.snapshot.Load()
	after := *before
	after.Target, after.LastSync = w.target, w.setup.WallClock()
	edit(&after)
	was := status.Named(before.Conditions)
	for i, condition := range status.Named(after.Conditions) {
		if was[i].Reason == "" || was[i].Status != condition.Status {
			after.Transitions[i] = after.LastSync
		}
	}
	w.snapshot.Store(&after)
}
