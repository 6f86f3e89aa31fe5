package agent

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/usage"
	"hpad/internal/workload"
	"hpad/scaler"
)

// worker runs one policy. Only its own goroutine uses the fields after the first group.
type worker struct {
	key           manifest.Key
	embedded      bool
	since         time.Time
	setup         *Setup
	term          *term
	log           hclog.Logger
	chronicle     *status.Log
	subscriptions []*subscription
	// wake counts only while a write is deferred.
	wake, syncNow, superviseNow chan struct{}
	pause                       atomic.Pointer[pause]
	// ordered is when an operator last paused or resumed the target. The keeper's lock guards it.
	ordered time.Time
	// writing is full while the worker changes its target, until its record has the outcome.
	writing   chan struct{}
	dismissed atomic.Bool
	meter     atomic.Pointer[meter]
	// usageGap is why the last sync left some use unmeasured, if it did.
	usageGap atomic.Pointer[error]
	// edits has the latest edit that the worker has yet to take.
	edits    chan *manifest.HPA
	snapshot atomic.Pointer[status.Snapshot]
	// shared is the progress as the keeper may store it.
	shared atomic.Pointer[state.Progress]
	// finishBy is when the current or next sync must have ended, if drivers keep their deadlines.
	finishBy atomic.Pointer[time.Time]
	// claimed is closed once the worker has made its first bid for a target.
	claimed chan struct{}

	hpa    manifest.HPA
	policy scaler.Policy
	period time.Duration
	phase  float64
	// hurried is set if the last decision asked for the next sync soon.
	hurried bool
	// earlier is closed once the policies before this one have made their first bids.
	earlier     <-chan struct{}
	markClaimed func()

	// open is nil until the target is resolved and ours. Close ends its life.
	open  *workload.Workload
	close context.CancelFunc

	progress state.Progress
	clock    clock
	journal  journal
	learning learning
	// resumed is set from a time that went unseen until the next recommendation.
	resumed bool
	// continues is set if the next attempt follows on from the last, under the same policy and history.
	continues bool
	// result is that of the sync under way, with the number of the last one.
	result status.SyncResult
	// outside is the last change to the count that was not ours.
	outside outsideChange
	contest contest
	// heldUntil is how long a hold from before a restart is waited for.
	heldUntil time.Time
	// upkeepBug is a panic in the target's upkeep since the last report, or nil.
	upkeepBug error
	// unreadySince is zero while every replica is ready.
	unreadySince time.Time
}

type outsideChange struct{ from, to int }

// newWorker goes on from a record, which is zero for a new policy.
func newWorker(hpa manifest.HPA, embedded bool, t *term, record state.Record) *worker {
	w := &worker{
		key:          hpa.Key(),
		embedded:     embedded,
		since:        cmp.Or(record.Since, t.setup.WallClock().Round(0)),
		setup:        &t.setup,
		term:         t,
		log:          t.setup.Log.With("policy", hpa.Key().String()),
		chronicle:    status.NewLog(hpa.Key(), record.Events),
		wake:         make(chan struct{}, 1),
		syncNow:      make(chan struct{}, 1),
		ordered:      record.Ordered,
		writing:      make(chan struct{}, 1),
		superviseNow: make(chan struct{}, 1),
		edits:        make(chan *manifest.HPA, 1),
		claimed:      make(chan struct{}),
		close:        func() {},
	}
	w.markClaimed, w.journal = sync.OnceFunc(func() { close(w.claimed) }), newJournal(w.log, w.countEvent)
	for _, listener := range t.listeners {
		w.subscriptions = append(w.subscriptions, &subscription{listener: listener})
	}
	w.take(hpa)
	w.resume(record.Progress)
	w.pause.Store(w.restorePause(record.Pause))
	w.snapshot.Store(&status.Snapshot{HPA: hpa, Since: w.since, LastScale: record.LastScale, Period: w.period, Log: w.chronicle})
	w.finishBy.Store(new(time.Now().Add(longestSync)))
	return w
}

// take makes hpa the worker's policy. The history stays, since it is of the same workload.
func (w *worker) take(hpa manifest.HPA) {
	w.detach()
	w.hpa, w.policy, w.continues = hpa, hpa.Spec.Policy(), false
	w.period, w.phase = hpa.Spec.SyncPeriod(w.setup.SyncPeriod), phaseOf(hpa)
}

// window is the time that rates are averaged over.
func (w *worker) window() time.Duration {
	if w.setup.CPUWindow != nil {
		return *w.setup.CPUWindow
	}
	return usage.Window(w.period, w.hurried)
}

// edit hands the worker a new version of its policy, without waiting. Only one goroutine may call it.
func (w *worker) edit(hpa manifest.HPA) {
	select {
	case <-w.edits:
	default:
	}
	w.edits <- &hpa
}

func (w *worker) run(ctx context.Context, start time.Time) {
	defer func() {
		w.detach()
		w.leaveUsage()
		w.term.keeper.release(w)
		w.term.owners.release(w.target(), w)
		w.term.pace.policies.Add(-1)
	}()
	w.finishBy.Store(new(start.Add(longestSync)))
	sleep(ctx, time.Until(start))
	tick := time.Now()
	for due := tick; ctx.Err() == nil; {
		began, deferred := time.Now(), false
		// A sync's stack is several times a sleeper's, and a goroutine keeps the largest that it has had.
		var syncing sync.WaitGroup
		syncing.Go(func() { deferred = w.guardedSync(ctx, due) })
		syncing.Wait()
		w.tellListeners(due, began)
		tick = w.term.pace.next(tick, w.period, w.phase)
		w.finishBy.Store(new(tick.Add(longestSync)))
		wakeAt := tick
		if soon := firstAfterNow(due, scaler.BurstPeriod); w.hurried && soon.Before(tick) {
			wakeAt = soon
		}
		var edit *manifest.HPA
		if due, edit = w.sleep(ctx, wakeAt, deferred); edit != nil {
			w.take(*edit)
			tick = due
		}
	}
}

// sleep waits for a time, for an edit, for a pause to begin or end or, after a deferred write, for the target to become free.
// It returns when the sync was due.
func (w *worker) sleep(ctx context.Context, until time.Time, deferred bool) (due time.Time, edit *manifest.HPA) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
		case edit = <-w.edits:
		case <-timer.C:
			// After a long suspension, what the sync sees is not the state at its tick.
			if time.Since(until) <= w.period {
				return until, nil
			}
		case <-w.syncNow:
		case <-w.pause.Load().expiry():
		case <-w.superviseNow:
			if w.open != nil {
				w.supervise(ctx)
			}
			continue
		case <-w.wake:
			if !deferred {
				continue
			}
		}
		return time.Now(), edit
	}
}

// Wake implements [workload.Listener].
func (w *worker) Wake() { nudge(w.wake) }

// Warn implements [workload.Listener].
func (w *worker) Warn(reason, message string) {
	message = clip(message)
	w.log.Warn("replica trouble", "reason", reason, "detail", text.Line(message))
	w.addEvent(status.Warning, reason, message, reason+numbers.ReplaceAllString(message, "#"))
}

// announce logs something that an operator did, and makes it an event. Any goroutine may call it.
func (w *worker) announce(reason, message string) {
	w.log.Info(message, "reason", reason)
	w.addEvent(status.Normal, reason, message, "")
}

// addEvent has a new event stored. A repeat is stored with whatever next is.
func (w *worker) addEvent(kind, reason, message, series string) {
	event := w.chronicle.AddEvent(w.setup.WallClock(), kind, reason, message, series)
	if event.Count > 1 {
		return
	}
	w.term.keeper.saveLater(w)
	for _, s := range w.subscriptions {
		s.sendEvent(event)
	}
}

// publish replaces the snapshot. Unless that has a LastSync, it is of a sync that has just ended.
func (w *worker) publish(after status.Snapshot, outcome scaler.Outcome) {
	before, now := w.snapshot.Load(), w.setup.WallClock()
	after.HPA, after.Target, after.Period, after.Log = w.hpa, w.target(), w.period, w.chronicle
	after.Since, after.LastScale = w.since, w.progress.LastScale
	after.Held = w.progress.Held
	after.LastSync = cmp.Or(after.LastSync, now)
	for i, condition := range after.Conditions {
		after.Conditions[i].Since = now
		for _, was := range before.Conditions {
			if was.Type == condition.Type && was.Status == condition.Status {
				after.Conditions[i].Since = was.Since
			}
		}
	}
	w.chronicle.AddPoint(now.Round(time.Millisecond), w.policy.Metrics, after.Decision, outcome, status.ChartLength(int(w.term.pace.policies.Load())))
	w.snapshot.Store(&after)
}
