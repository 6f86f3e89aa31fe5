package agent

import (
	"context"
	"fmt"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
)

// A pause, the rate limits and a zero of hpad's own belong to the target, whichever policy scales it.
// The worker that has them is the target's custodian. This file passes them from one worker to the next.

// hold gives a key's record, which is zero if there is none, to the worker that create makes of it.
func (k *keeper) hold(key manifest.Key, create func(state.Record) *worker) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	// A dismissed worker may still be finishing a write. It stays the custodian until that has ended.
	if dismissed := k.holders[key]; dismissed != nil {
		k.holders[key] = create(dismissed.record())
		return k.holders[key]
	}
	record := k.takeOrphan(key)
	k.holders[key] = create(record)
	if record.Target != (state.Target{}) {
		k.custodians[record.Target] = k.holders[key]
	}
	return k.holders[key]
}

// release keeps the record of a worker that has ended.
func (k *keeper) release(w *worker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holders[w.key] != w {
		k.detach(w)
		return
	}
	delete(k.holders, w.key)
	if k.custodians[w.progress.Target] == w {
		delete(k.custodians, w.progress.Target)
	}
	k.addOrphan(w.record(), w.orphanLife())
}

// detach stores what a custodian has of its target under the target's own name. The caller has the keeper's lock.
func (k *keeper) detach(w *worker) {
	if k.custodians[w.progress.Target] != w {
		return
	}
	delete(k.custodians, w.progress.Target)
	record := w.record().Detached()
	k.addOrphan(record, w.orphanLife())
	k.schedule(record.Key(), time.Time{})
}

// orphanLife outlasts the worker's rate limits.
func (w *worker) orphanLife() time.Duration {
	if w.policy.Behavior == nil {
		return removedLife
	}
	return max(removedLife, w.policy.Behavior.Up.LongestPeriod(), w.policy.Behavior.Down.LongestPeriod())
}

// retarget points a worker at another target, and leaves the last one's state for the next policy of that one.
// It returns the pause that goes with the policy, if that has just lost its count.
func (k *keeper) retarget(w *worker, target state.Target) (unpinned *pause) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w.progress.Target != (state.Target{}) {
		k.detach(w)
		unpinned = w.unpin()
	}
	w.resume(state.Progress{Target: target})
	return unpinned
}

// custodianOf returns the worker that has the state of a worker's target. That is the worker itself unless another does.
func (k *keeper) custodianOf(w *worker) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	if custodian := k.custodians[w.shared.Load().Target]; custodian != nil {
		return custodian
	}
	return w
}

// isCustodian is false once another policy has had the target, even if that one has gone again.
func (k *keeper) isCustodian(w *worker) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.custodians[w.progress.Target] == w
}

// takeOver makes the worker, which has just won its target, the custodian of that.
func (w *worker) takeOver(ctx context.Context) error {
	// The last custodian can begin no write by now, but only it will know the outcome of one under way.
	if last := w.term.keeper.custodianOf(w); last != w {
		select {
		case last.writing <- struct{}{}:
			<-last.writing
		case <-time.After(readTimeout):
			return fmt.Errorf("policy %q, which had this target, is still finishing a write", last.key)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	before := w.pause.Load()
	w.term.keeper.inherit(w)
	switch after := w.pause.Load(); {
	case after == before:
	case after != nil:
		w.announce("Paused", after.String()+", as the last policy of this target was")
	default:
		w.announce("Resumed", "resumed, as the last policy of this target was")
	}
	return nil
}

// inherit gives a worker all that is known of its target.
func (k *keeper) inherit(w *worker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	target, own := w.progress.Target, w.record()
	last, found := k.takeState(target, w)
	if !found {
		last = own
	}
	if foreign, isKnown := k.elsewhere[target]; isKnown {
		delete(k.elsewhere, target)
		last, found = last.Merged(foreign), true
	}
	k.custodians[target] = w
	if !found {
		return
	}
	w.resume(last.Progress)
	if ordered := own.WithLaterOrder(last); ordered.Pause != own.Pause || !ordered.Ordered.Equal(own.Ordered) {
		w.pause.Store(w.restorePause(ordered.Pause))
		w.ordered = ordered.Ordered
	}
	k.schedule(w.key, time.Time{})
}

// takeState returns the true state of a target, unless the heir has that already. The caller has the keeper's lock.
func (k *keeper) takeState(target state.Target, heir *worker) (record state.Record, found bool) {
	if custodian := k.custodians[target]; custodian != nil {
		return custodian.record(), custodian != heir
	}
	key, found := k.orphanOf[target]
	if !found {
		return state.Record{}, false
	}
	k.deleteLater(key)
	return k.takeOrphan(key), true
}

// order pauses a worker's target, or resumes it for nil. It returns the target's custodian, and the pause that this ends.
func (k *keeper) order(w *worker, p *pause) (custodian *worker, ended *pause) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if custodian = k.custodians[w.shared.Load().Target]; custodian == nil {
		custodian = w
	}
	ended = custodian.pause.Load()
	ordered := custodian.nextOrderTime()
	for _, each := range []*worker{w, custodian} {
		each.pause.Store(p)
		each.ordered = ordered
		k.schedule(each.key, time.Time{})
	}
	return custodian, ended
}
