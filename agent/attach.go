package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"hpad/internal/state"
	"hpad/internal/workload"
	"hpad/targets"
)

// bidPatience bounds the wait for earlier policies to resolve, so that one hanging backend delays no other for long.
const bidPatience = 2 * time.Second

// errDuplicate means that another policy runs the target.
var errDuplicate = errors.New("this policy is not run")

// observe opens the workload if need be, and returns its state.
func (w *worker) observe(ctx context.Context) (targets.State, error) {
	if w.open != nil && !w.hasTarget() {
		w.detach()
	}
	if w.open == nil {
		if err := w.attach(ctx); err != nil {
			return targets.State{}, err
		}
	}
	w.supervise(ctx)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	observed, err := w.open.Target.Observe(ctx)
	if errors.Is(err, targets.ErrNotFound) {
		// The name may come to mean another workload. Until it does, this one stays ours.
		w.detach()
		// Whoever starts it again does so at a count of their choice.
		w.progress.Baseline = state.Baseline{}
		w.share()
	}
	return clipState(observed), err
}

func (w *worker) detach() {
	w.meter.Store(nil)
	w.close()
	w.open = nil
}

func (w *worker) attach(life context.Context) error {
	if err := w.claim(life); err != nil {
		return err
	}
	life, cancel := context.WithCancel(life)
	open, err := w.setup.Drivers.Open(life, w.target(), w.hpa, w.progress, w)
	if err != nil {
		cancel()
		return err
	}
	w.open, w.close = &open, cancel
	if target, ok := open.Target.(targets.Watcher); ok {
		target.Watch(life, func() { nudge(w.superviseNow) })
	}
	return nil
}

// claim resolves the target and bids for it. The first bids go in the policies' order,
// so that the same one of two wins at every start.
func (w *worker) claim(ctx context.Context) error {
	defer w.markClaimed()
	patience := time.After(bidPatience)
	id, err := w.resolve(ctx)
	if w.earlier != nil {
		select {
		case <-w.earlier:
		case <-patience:
		case <-ctx.Done():
		}
		w.earlier = nil
	}
	if err != nil {
		return err
	}

	if was := w.target(); id != was {
		// What was learned of one workload says nothing of another.
		w.term.owners.release(was, w)
		if unpinned := w.term.keeper.retarget(w, state.Target(id)); unpinned != nil {
			w.announce("Paused", unpinned.String()+", now with no count, since the target has changed")
		}
	}
	if err := w.checkOwnership(); err != nil {
		return err
	}
	return w.takeOver(ctx)
}

// hasTarget reports whether the target has been this worker's ever since it attached.
func (w *worker) hasTarget() bool { return w.checkOwnership() == nil && w.term.keeper.isCustodian(w) }

// checkOwnership renews the bid, since a file's policy can take an embedded one's target at any time.
func (w *worker) checkOwnership() error {
	if owner := w.term.owners.claim(w.target(), w); owner != w {
		return fmt.Errorf("%w, because policy %q already scales %s: remove one, or merge their metrics", errDuplicate, owner.key, w.target())
	}
	return nil
}

func (w *worker) resolve(ctx context.Context) (workload.ID, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return w.setup.Drivers.Resolve(ctx, w.hpa)
}
