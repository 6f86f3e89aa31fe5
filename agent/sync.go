package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"hpad/internal/trace"
	"hpad/scaler"
	"hpad/sources"
	"hpad/targets"
)

const (
	readTimeout = 10 * time.Second
	// A write may have to start containers and run their hooks.
	writeTimeout = 5 * time.Minute
	// After a conflict the sync starts over, up to this many times in all.
	maxAttempts = 3
	// longestSync is the deadlines of resolving, observing and reading, and some to spare. A write adds its own.
	longestSync = 3*readTimeout + 30*time.Second
)

// attempt is one pass from observation to outcome.
type attempt struct {
	state    targets.State
	seen     scaler.Observation
	decision scaler.Decision
	outcome  scaler.Outcome
	// readErrors has an entry for each metric, nil for one that was read.
	readErrors []error
	writeErr   error
	recordErr  error
}

// sync runs one sync, and reports whether it left a write deferred.
func (w *worker) sync(ctx context.Context, due time.Time) (deferred bool) {
	for n := 1; ; n++ {
		a, err := w.attempt(ctx, due)
		switch {
		case err != nil && ctx.Err() != nil: // the failure is our own stopping
			return false
		case err != nil:
			w.reportUnobserved(err)
			return false
		case errors.Is(a.writeErr, targets.ErrConflict) && n < maxAttempts:
			// The count was worked out from a state that is gone, so it is never sent again.
			due = time.Now()
		default:
			w.report(a)
			return a.outcome.Result == scaler.Deferred
		}
	}
}

func (w *worker) attempt(ctx context.Context, due time.Time) (a attempt, err error) {
	// Even a sync that gets nowhere must end a pause whose time is up, or that would wake us again at once.
	w.currentPause()
	if a.state, err = w.observe(ctx); err != nil {
		return a, err
	}
	if w.count != nil && *w.count != a.state.Count {
		w.outside = outsideChange{*w.count, a.state.Count}
	}
	w.count = new(a.state.Count)
	a.seen = scaler.Observation{Count: a.state.Count, Replicas: a.state.Replicas, Bounds: a.state.Bounds, Disabled: a.state.Disabled}
	a.seen.Readings, a.readErrors = w.read(ctx, a.state.Replicas)
	if err := ctx.Err(); err != nil {
		return a, err
	}
	a.seen.Time, a.seen.ClockStep = w.clock.at(due)
	// Taken last, so that a pause which came during a slow read stops the write.
	a.seen.Pause = w.currentPause().observed()

	before := w.history
	a.decision = scaler.Decide(w.policy, before, a.seen)
	if a.decision.Desired != a.decision.Current {
		a.outcome, a.writeErr = w.write(ctx, a.state, a.decision)
	}
	w.history = scaler.Settle(a.decision, a.outcome)

	if w.setup.Record != nil {
		a.recordErr = w.setup.Record(trace.Sync{
			HPA: w.hpa, History: before, Continues: w.recorded,
			Observation: a.seen, Decision: a.decision, Outcome: a.outcome,
		})
		w.recorded = a.recordErr == nil
	}
	return a, nil
}

// read asks for every metric at once, so that a slow source takes no time from the others.
func (w *worker) read(ctx context.Context, replicas []scaler.Replica) ([]scaler.Reading, []error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	readings, errs := make([]scaler.Reading, len(w.policy.Metrics)), make([]error, len(w.policy.Metrics))
	request := sources.Request{Replicas: replicas, Period: w.period, Window: w.window}
	w.meter.Store(&meter{w.open.Usage, request})
	var reads sync.WaitGroup
	for i, metric := range w.policy.Metrics {
		reads.Go(func() {
			request := request
			request.Metric = metric
			if readings[i], errs[i] = w.open.Sources[i].Read(ctx, request); errs[i] != nil {
				readings[i] = scaler.Reading{Error: errs[i].Error()}
			}
		})
	}
	reads.Wait()
	return readings, errs
}

// write is the only path to a target's Scale.
func (w *worker) write(ctx context.Context, state targets.State, decision scaler.Decision) (scaler.Outcome, error) {
	switch {
	case w.setup.DryRun:
		return scaler.Outcome{Result: scaler.Withheld, Message: "this is a dry run"}, nil
	case w.checkOwnership() != nil:
		return scaler.Outcome{Result: scaler.Withheld, Message: "another policy has just taken the target"}, nil
	case state.Busy != "":
		return scaler.Outcome{Result: scaler.Deferred, Message: state.Busy}, nil
	}

	w.finishBy.Store(new(time.Now().Add(writeTimeout + longestSync)))
	// Stopping half way through could leave half a replica.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	result, err := w.open.Target.Scale(ctx, targets.Request{Count: decision.Desired, Version: state.Version, Reason: why(decision)})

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
