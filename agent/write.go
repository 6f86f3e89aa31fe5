package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hpad/scaler"
	"hpad/targets"
)

// write is the only path to a target's Scale: gate, store the intent, gate again, scale.
func (w *worker) write(ctx context.Context, a *attempt) (scaler.Outcome, error) {
	if reason := w.withheld(ctx, a); reason != "" {
		return scaler.Outcome{Result: scaler.Withheld, Message: reason}, nil
	}
	if a.state.Busy != "" && (!a.state.MayGrow || a.decision.Desired < a.decision.Current) {
		return scaler.Outcome{Result: scaler.Deferred, Message: a.state.Busy}, nil
	}
	if unsafe := a.state.Unsafe; unsafe != nil && a.lowersByItself() && unsafe.Min <= a.decision.Desired && a.decision.Desired <= unsafe.Max {
		return scaler.Outcome{Result: scaler.Deferred, Message: unsafe.Why}, nil
	}

	earlier := w.progress.Intents
	// The history that is stored below has the reset, which a crash must not make a new one.
	w.progress.Baseline.Awaited = a.decision.Restores
	w.intend(a.decision.Write(), a.state.Version)
	w.progress.History = scaler.Settle(a.decision, scaler.Outcome{Result: scaler.Unknown, Message: "the agent stopped during the write"})
	storeErr := w.commit(ctx)
	reason := w.withheld(ctx, a)
	// An agent that crashed again and again would forget each step. Too many replicas is the lesser harm.
	if reason == "" && storeErr != nil && a.lowersByItself() {
		reason = fmt.Sprintf("a scale-down must be stored first, and %s cannot be written: %v", w.setup.Store.Name(), storeErr)
	}
	if reason != "" {
		w.progress.Intents = earlier
		return scaler.Outcome{Result: scaler.Withheld, Message: reason}, nil
	}

	outcome, err := w.scale(ctx, a)
	// After any other outcome only the target can tell: an error may be the loss of a reply.
	switch outcome.Result {
	case scaler.Written:
		w.progress.Intents = nil
	case scaler.Deferred:
		w.progress.Intents = earlier
	}
	return outcome, err
}

// withheld says why the agent itself must not send a write, and "" if it may.
func (w *worker) withheld(ctx context.Context, a *attempt) string {
	switch lease := w.term.checkLease(); {
	case w.setup.DryRun:
		return "this is a dry run"
	case ctx.Err() != nil:
		return errNotKept.Error()
	case lease != nil:
		return lease.Error()
	case w.checkOwnership() != nil:
		return "another policy has just taken the target"
	case w.pause.Load() != a.pause:
		return "a pause has just begun or ended"
	case a.lowersByItself() && !w.term.damaged.IsZero() && time.Since(w.term.damaged) < longestPeriodDown(w.policy):
		return fmt.Sprintf("the record of recent scale-downs was lost, so none is made in the first %s", longestPeriodDown(w.policy))
	}
	return ""
}

// lowersByItself is false for a count that an operator asked for.
func (a attempt) lowersByItself() bool {
	return a.decision.Desired < a.decision.Current && a.pause == nil
}

func longestPeriodDown(policy scaler.Policy) (longest time.Duration) {
	if policy.Behavior != nil {
		for _, limit := range policy.Behavior.Down.Limits {
			longest = max(longest, limit.Period)
		}
	}
	return longest
}

func (w *worker) scale(ctx context.Context, a *attempt) (scaler.Outcome, error) {
	w.finishBy.Store(new(time.Now().Add(writeTimeout + longestSync)))
	// Stopping half way through could leave half a replica.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	result, err := w.open.Target.Scale(ctx, targets.Request{Count: a.decision.Desired, Version: a.state.Version, Reason: why(a.decision)})
	a.state.Shortage = cmp.Or(result.Shortage, a.state.Shortage)

	outcome := scaler.Outcome{Result: scaler.WriteFailed, Message: "the target changed nothing"}
	if err != nil {
		outcome.Message = err.Error()
	}
	switch {
	case result.Changed && err == nil:
		outcome = scaler.Outcome{Result: scaler.Written, Reached: result.Count}
	case result.Changed:
		outcome.Result, outcome.Reached = scaler.Written, result.Count
	case errors.Is(err, targets.ErrBusy), errors.Is(err, targets.ErrConflict):
		outcome.Result = scaler.Deferred
	case errors.Is(err, context.DeadlineExceeded):
		outcome.Result = scaler.Unknown
	}
	return outcome, err
}
