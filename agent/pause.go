package agent

import (
	"context"
	"fmt"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/scaler"
)

// pause is an operator's order. It never changes once made.
type pause struct {
	state.Pause
	// ends is Until by elapsed time, which setting the clock does not change.
	ends time.Time
}

// Pause pauses a policy's target, and returns once that is stored.
func (a *Agent) Pause(ctx context.Context, key manifest.Key, request status.PauseRequest) error {
	w := a.view.Load().byKey[key]
	if w == nil {
		return status.ErrNoPolicy
	}
	p := &pause{Pause: state.Pause{Replicas: request.Replicas}}
	if request.ForSeconds != nil {
		p = w.pauseFor(time.Duration(*request.ForSeconds)*time.Second, request.Replicas)
	}
	return w.applyOrder(ctx, p, "paused")
}

// Resume ends any pause of a policy's target, in the same way.
func (a *Agent) Resume(ctx context.Context, key manifest.Key) error {
	w := a.view.Load().byKey[key]
	if w == nil {
		return status.ErrNoPolicy
	}
	return w.applyOrder(ctx, nil, "resumed")
}

// applyOrder carries out a pause, or a resume for nil. A lone agent follows one that it cannot store, since no other
// will scale the target. One of several takes it back: it may be losing its lease to an agent that will never hear of it.
func (w *worker) applyOrder(ctx context.Context, p *pause, done string) error {
	if err := w.session.checkLease(); err != nil {
		return fmt.Errorf("%s is not %s: %w", w.key, done, err)
	}
	custodian, ended := w.session.stateWriter.setPause(w, p)
	custodian.announceOrder(p, ended)
	if w.setup.Lease == nil {
		signal(custodian.syncNow)
		if err := w.session.stateWriter.commit(ctx, w); err != nil {
			return fmt.Errorf("%s is %s, but a restart would undo that until %s can be written: %w", w.key, done, w.setup.Store.Name(), err)
		}
		return nil
	}
	if err := w.session.stateWriter.commit(ctx, w); err != nil {
		if custodian.pause.Load() == p {
			w.session.stateWriter.setPause(w, ended)
			custodian.announce("OrderTakenBack", "not "+done+" after all, since that could not be stored")
		}
		return fmt.Errorf("%s is not %s, since the next leader would not know: %s cannot be written: %w", w.key, done, w.setup.Store.Name(), err)
	}
	signal(custodian.syncNow)
	return nil
}

func (w *worker) announceOrder(p, ended *pause) {
	switch {
	case p != nil:
		w.announce("Paused", p.String())
	case ended != nil:
		w.announce("Resumed", "resumed")
	}
}

// nextOrderTime is later than the last order, even if the clock was set back. The caller has the stateWriter's lock.
func (w *worker) nextOrderTime() time.Time {
	if now := w.setup.WallClock().Round(0); now.After(w.ordered) {
		return now
	}
	return w.ordered.Add(time.Millisecond)
}

func (w *worker) pauseFor(length time.Duration, replicas *int) *pause {
	now := w.setup.WallClock().Round(0)
	return &pause{state.Pause{Replicas: replicas, Since: now, Until: now.Add(length)}, time.Now().Add(length)}
}

// restorePause never lets a clock that was set back make a pause longer than it was asked to be.
func (w *worker) restorePause(stored *state.Pause) *pause {
	switch {
	case stored == nil:
		return nil
	case stored.Until.IsZero():
		return &pause{Pause: *stored}
	}
	return w.pauseFor(min(stored.Until.Sub(w.setup.WallClock()), stored.Until.Sub(stored.Since)), stored.Replicas)
}

// retimePause keeps a pause's length after the clock was set.
func (w *worker) retimePause() {
	if p := w.pause.Load(); p != nil && !p.ends.IsZero() {
		w.pause.CompareAndSwap(p, w.pauseFor(time.Until(p.ends), p.Replicas))
	}
}

// currentPause ends a pause whose time is up, and returns the one that holds, if any.
func (w *worker) currentPause() *pause {
	if p := w.pause.Load(); p != nil && !p.ends.IsZero() && !time.Now().Before(p.ends) && w.pause.CompareAndSwap(p, nil) {
		w.announce("Resumed", "resumed, since the pause's time is up")
	}
	return w.pause.Load()
}

// dropPausedCount is for a policy whose target has changed. Its pause stays, but a count or a resume was meant for the last target.
// It returns the pause if that has lost its count. The caller has the stateWriter's lock.
func (w *worker) dropPausedCount() *pause {
	p := w.pause.Load()
	if p == nil {
		w.ordered = time.Time{}
		return nil
	}
	w.ordered = w.nextOrderTime()
	if p.Replicas == nil {
		return nil
	}
	plain := &pause{state.Pause{Since: p.Since, Until: p.Until}, p.ends}
	w.pause.Store(plain)
	return plain
}

// observed returns the pause as the scaler takes it. The pause may be nil, as for the methods below.
func (p *pause) observed() *scaler.Pause {
	if p == nil {
		return nil
	}
	return &scaler.Pause{Replicas: p.Replicas}
}

func (p *pause) stored() *state.Pause {
	if p == nil {
		return nil
	}
	return new(p.Pause)
}

// shown leaves out Since, which serves only to restore the pause.
func (p *pause) shown() *state.Pause {
	shown := p.stored()
	if shown != nil {
		shown.Since = time.Time{}
	}
	return shown
}

// expiry fires when the pause ends by itself, and never if it does not.
func (p *pause) expiry() <-chan time.Time {
	if p == nil || p.ends.IsZero() {
		return nil
	}
	return time.After(time.Until(p.ends))
}
