package agent

import (
	"time"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/scaler"
)

// pause is an operator's order. It never changes once made.
type pause struct {
	status.Pause
	// ends is by elapsed time, and zero for never.
	ends time.Time
}

// Pause pauses a policy, and reports whether there is one of that name.
func (a *Agent) Pause(key manifest.Key, request status.PauseRequest) bool {
	w := a.view.Load().byKey[key]
	if w == nil {
		return false
	}
	p := &pause{Pause: status.Pause{Replicas: request.Replicas}}
	if request.ForSeconds != nil {
		length := time.Duration(*request.ForSeconds) * time.Second
		p.Until, p.ends = w.setup.WallClock().Add(length).Round(time.Second), time.Now().Add(length)
	}
	w.pause.Store(p)
	w.announce("Paused", p.String())
	nudge(w.syncNow)
	return true
}

// Resume ends any pause of a policy, and reports whether there is one of that name.
func (a *Agent) Resume(key manifest.Key) bool {
	w := a.view.Load().byKey[key]
	if w != nil && w.pause.Swap(nil) != nil {
		w.announce("Resumed", "resumed")
		nudge(w.syncNow)
	}
	return w != nil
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
		if plain := (&pause{status.Pause{Until: p.Until}, p.ends}); w.pause.CompareAndSwap(p, plain) {
			w.announce("Paused", plain.String()+", now with no count, since the target has changed")
		}
	}
}

// observed returns the pause as the scaler takes it. The pause may be nil.
func (p *pause) observed() *scaler.Pause {
	if p == nil {
		return nil
	}
	return &scaler.Pause{Replicas: p.Replicas}
}

// expiry fires when the pause ends by itself, and never if it does not or is nil.
func (p *pause) expiry() <-chan time.Time {
	if p == nil || p.ends.IsZero() {
		return nil
	}
	return time.After(time.Until(p.ends))
}
