package agent

import (
	"context"
	"fmt"
	"time"

	"hpad/scaler"
	"hpad/targets"
)

// forbidden says why the worker may change nothing at all just now, and "" if it may. Every write asks it first.
func (w *worker) forbidden(ctx context.Context) string {
	switch lease := w.term.checkLease(); {
	case w.setup.DryRun:
		return "this is a dry run"
	case ctx.Err() != nil:
		return errNotKept.Error()
	case lease != nil:
		return lease.Error()
	case !w.hasTarget():
		return "another policy has just taken the target"
	}
	return ""
}

// withheld says why the agent itself must not send a scale, and "" if it may.
func (w *worker) withheld(ctx context.Context, a *attempt) string {
	switch forbidden := w.forbidden(ctx); {
	case forbidden != "":
		return forbidden
	case w.pause.Load() != a.pause:
		return "a pause has just begun or ended"
	case w.isHeld() && !w.progress.Held:
		return "a deploy has just begun"
	case a.lowersByItself() && !w.term.damaged.IsZero() && time.Since(w.term.damaged) < longestPeriodDown(w.policy):
		return fmt.Sprintf("the record of recent scale-downs was lost, so none is made in the first %s", longestPeriodDown(w.policy))
	}
	return ""
}

// lowersByItself is false for a count that an operator asked for.
func (a attempt) lowersByItself() bool {
	return a.decision.Desired < a.decision.Current && a.pause == nil
}

func longestPeriodDown(policy scaler.Policy) time.Duration {
	if policy.Behavior == nil {
		return 0
	}
	return policy.Behavior.Down.LongestPeriod()
}

// beginWrite keeps the next policy of the target from taking over until end is called. It comes before the gate.
func (w *worker) beginWrite() (end func()) {
	w.writing <- struct{}{}
	return func() { <-w.writing }
}

// supervise lets the target keep its present count in service.
func (w *worker) supervise(ctx context.Context) {
	if target, ok := w.open.Target.(targets.Supervisor); ok && w.forbidden(ctx) == "" {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		target.Supervise(ctx)
	}
}

// maintain lets the target take one step of its upkeep.
func (w *worker) maintain(ctx context.Context) {
	defer w.beginWrite()()
	if target, ok := w.open.Target.(targets.Maintainer); ok && w.forbidden(ctx) == "" && w.currentPause() == nil && !w.isHeld() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		target.Maintain(ctx)
	}
}
