package agent

import (
	"context"
	"fmt"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/scaler"
)

// pause is an operator's order. It never changes once made.
type pause struct {
	status.Pause
	// since is when Until was worked out. Ends is by elapsed time. Both are zero for a pause with no end.
	since, ends time.Time
}

// Pause pauses a policy, and returns once that is stored. It holds even if it cannot be.
func (a *Agent) Pause(ctx context.Context, key manifest.Key, request status.PauseRequest) error {
	w := a.view.Load().byKey[key]
	if w == nil {
		return status.ErrNoPolicy
	}
	p := &pause{Pause: status.Pause{Replicas: request.Replicas}}
	if request.ForSeconds != nil {
		p = w.pauseFor(time.Duration(*request.ForSeconds)*time.Second, request.Replicas)
	}
	w.pause.Store(p)
	w.announce("Paused", p.String())
	return w.storeOrder(ctx, "paused")
}

// Resume ends any pause of a policy, in the same way.
func (a *Agent) Resume(ctx context.Context, key manifest.Key) error {
	w := a.view.Load().byKey[key]
	if w == nil {
		return status.ErrNoPolicy
	}
	if w.pause.Swap(nil) != nil {
		w.announce("Resumed", "resumed")
	}
	return w.storeOrder(ctx, "resumed")
}

func (w *worker) storeOrder(ctx context.Context, done string) error {
	nudge(w.syncNow)
	if err := w.term.keeper.commit(ctx, w); err != nil {
		return fmt.Errorf("%s is %s, but a restart or takeover would undo that until %s can be written: %w", w.key, done, w.setup.Store.Name(), err)
	}
	return nil
}

func (w *worker) pauseFor(length time.Duration, replicas *int) *pause {
	now := w.setup.WallClock().Round(0)
	return &pause{status.Pause{Replicas: replicas, Until: now.Add(length)}, now, time.Now().Add(length)}
}

// restorePause never lets a clock that was set back make a pause longer than it was asked to be.
func (w *worker) restorePause(stored *state.Pause) *pause {
	switch {
	case stored == nil:
		return nil
	case stored.Until.IsZero():
		return &pause{Pause: status.Pause{Replicas: stored.Replicas}}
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

// unpin keeps a pause but drops its count, which was meant for the workload that the policy had before.
func (w *worker) unpin() {
	if p := w.pause.Load(); p != nil && p.Replicas != nil {
		if plain := (&pause{status.Pause{Until: p.Until}, p.since, p.ends}); w.pause.CompareAndSwap(p, plain) {
			w.announce("Paused", plain.String()+", now with no count, since the target has changed")
		}
	}
}

// observed returns the pause as the scaler takes it. The pause may be nil, as for the two methods below.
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
	return &state.Pause{Replicas: p.Replicas, Since: p.since, Until: p.Until}
}

// expiry fires when the pause ends by itself, and never if it does not.
func (p *pause) expiry() <-chan time.Time {
	if p == nil || p.ends.IsZero() {
		return nil
	}
	return time.After(time.Until(p.ends))
}
