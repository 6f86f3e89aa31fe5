package agent

import (
	"context"
	"reflect"
	"slices"
	"time"

	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/targets"
)

// intentLife is longer than any write can be under way.
const intentLife = 2 * writeTimeout

// record returns what is to be stored of the worker. Any goroutine that has the keeper's lock may call it.
func (w *worker) record() state.Record {
	return state.Record{
		Namespace: w.key.Namespace, Name: w.key.Name, Since: w.since,
		Progress: *w.shared.Load(), Pause: w.pause.Load().stored(), Ordered: w.ordered, Events: w.chronicle.StoredEvents(),
	}
}

// resume goes on from the progress of another worker, or from none.
func (w *worker) resume(progress state.Progress) {
	w.progress, w.clock = progress, newClock(w.setup.WallClock, progress.Time)
	w.resumed, w.continues = true, false
	w.contest, w.unreadySince = contest{}, time.Time{}
	w.heldUntil = time.Time{}
	if progress.Held {
		w.heldUntil = time.Now().Add(status.HoldLife)
	}
	w.shared.Store(&progress)
}

func (w *worker) target() workload.ID { return workload.ID(w.progress.Target) }

// share makes the progress part of the worker's record, and has it stored unless only time has passed, or use was measured.
func (w *worker) share() {
	// A sync that was under way when another policy took the target must not make its old copy look like the newest.
	if !w.term.keeper.isCustodian(w) {
		return
	}
	now := w.progress
	before := *w.shared.Swap(new(now))
	isNews := now.History.AddsTo(before.History)
	now.Time, now.History, now.Baseline.Seen = before.Time, before.History, before.Baseline.Seen
	now.Usage, before.Usage = nil, nil
	switch {
	case !reflect.DeepEqual(now, before):
		w.term.keeper.saveSoon(w)
	case isNews:
		w.term.keeper.saveLater(w)
	}
}

// commit is share for what must be stored before the next step.
func (w *worker) commit(ctx context.Context) error {
	w.shared.Store(new(w.progress))
	return w.term.keeper.commit(ctx, w)
}

// Departing implements [workload.Listener].
func (w *worker) Departing(ctx context.Context, departures []state.Departure) {
	w.progress.Departures = departures
	_ = w.commit(ctx) // the keeper reports it, and the write has been allowed already
}

// intend adds a write to those that may land.
func (w *worker) intend(write scaler.Write, version string) {
	w.progress.Intents = slices.DeleteFunc(slices.Clone(w.progress.Intents), func(i state.Intent) bool { return i.To == write.To })
	w.progress.Intents = append(w.progress.Intents, state.Intent{Write: write, Version: version})
}

// settleIntents returns the write that a target shows to have landed, if any.
// While the target is at their version, one may still: a request can outlive its sender.
func (w *worker) settleIntents(target targets.State, now time.Time, step time.Duration) *scaler.Write {
	intents := w.progress.Intents
	w.progress.Intents = nil
	var landed *scaler.Write
	for _, i := range intents {
		i.Time = i.Time.Add(step)
		// A driver that adds replicas one by one may have got part of the way.
		explains := i.To == target.Count || (target.Count-i.From)*(i.To-target.Count) > 0
		switch {
		case i.Version == target.Version && now.Sub(i.Time) < intentLife:
			w.progress.Intents = append(w.progress.Intents, i)
		case i.Version != target.Version && explains:
			// Of several that may have landed, the last uses up the rate limit for longest.
			i.To, i.Exempt = target.Count, i.Exempt && (landed == nil || landed.Exempt)
			landed = &i.Write
		}
	}
	return landed
}
