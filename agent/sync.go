package agent

import (
	"context"
	"errors"
	"time"

	"hpad/internal/panics"
	"hpad/internal/status"
	"hpad/internal/text"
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
	// longestSync is the deadlines of resolving, supervising, observing, maintaining and reading, and some to spare. A write adds its own.
	longestSync = 5*readTimeout + 10*time.Second
)

// attempt is one pass from observation to outcome.
type attempt struct {
	state    targets.State
	seen     scaler.Observation
	decision scaler.Decision
	outcome  scaler.Outcome
	// detail is the target's account of the replicas that came or went.
	detail string
	pause  *pause
	// readErrors has an entry for each metric, nil for one that was read.
	readErrors []error
	writeErr   error
}

// guardedSync is sync, with any panic as the condition of this policy alone.
func (w *worker) guardedSync(ctx context.Context, due time.Time) (deferred bool) {
	bug := panics.Catch(func() error {
		deferred = w.sync(ctx, due)
		return nil
	})
	if bug != nil {
		// The drivers may be half way through a change, and the window has missed a reading. The next sync starts both afresh.
		w.detach()
		w.resumed, w.continues, w.hurried = true, false, false
		w.reportUnobserved(bug)
	}
	return deferred
}

// sync runs one sync, and reports whether it left a write deferred.
func (w *worker) sync(ctx context.Context, due time.Time) (deferred bool) {
	for n := 1; ; n++ {
		w.finishBy.Store(new(time.Now().Add(longestSync)))
		a, err := w.attempt(ctx, due)
		err = text.ClipError(err)
		w.hurried = a.decision.Hurry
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
			w.learn(ctx)
			return a.outcome.Result == scaler.Deferred
		}
	}
}

func (w *worker) attempt(ctx context.Context, due time.Time) (a attempt, err error) {
	// Even a sync that gets nowhere must end a pause whose time is up, or that would wake us again at once.
	w.currentPause()
	a.state, err = w.observe(ctx)
	w.noticeHold()
	if err != nil {
		return a, err
	}
	if w.progress.Held {
		a.state.Busy, a.state.MayGrow, a.state.MayShrink = heldByDeploy, false, false
	}
	w.maintain(ctx)
	a.seen = scaler.Observation{
		Count: a.state.Count, Replicas: a.state.Replicas, Bounds: a.state.Bounds, Disabled: a.state.Disabled,
		Zero: a.state.Zero, Period: w.period,
	}
	a.seen.Readings, a.readErrors = w.read(ctx, a.state.Replicas)
	if err := ctx.Err(); err != nil {
		return a, err
	}
	w.relate(&a.seen, a.state, due)
	// Taken last, so that a pause which came during a slow read is part of the decision.
	a.pause = w.currentPause()
	a.seen.Pause = a.pause.observed()
	a.seen.Reset = w.noticeReset(a.state, a.seen)

	before := w.progress.History
	a.decision = scaler.Decide(w.policy, before, a.seen)
	// The window is to be one of readings, so it starts with the first that could be acted on.
	w.resumed = w.resumed && a.decision.Recommended == nil
	w.act(ctx, &a)
	if a.seen.ClockStep != 0 {
		w.term.keeper.saveSoon(w)
	}
	w.result.Attempts = append(w.result.Attempts, status.Attempt{
		History: before, Continues: w.continues, Observation: a.seen, Decision: a.decision, Outcome: a.outcome,
	})
	w.continues = true
	return a, nil
}

// act makes the write that a decision asks for, if any, and settles the progress.
func (w *worker) act(ctx context.Context, a *attempt) {
	defer w.beginWrite()()
	if a.decision.Desired != a.decision.Current {
		a.outcome, a.writeErr = w.write(ctx, a)
	}
	w.progress.History = scaler.Settle(a.decision, a.outcome)
	if a.outcome.Result == scaler.Written {
		w.progress.Count, w.progress.LastScale = new(a.outcome.Reached), w.setup.WallClock().Round(0)
		w.contest.wrote(scaler.Write{From: a.decision.Current, To: a.outcome.Reached, Time: a.seen.Time})
	}
	w.moveBaseline(*a)
	w.share()
}

// relate adds to an observation how it follows on from the last one.
func (w *worker) relate(seen *scaler.Observation, target targets.State, due time.Time) {
	var unseen bool
	if seen.Time, seen.ClockStep, unseen = w.clock.at(due, w.period); seen.ClockStep != 0 {
		w.retimePause()
	}
	w.resumed = w.resumed || unseen
	seen.Resumed, seen.Landed = w.resumed, w.settleIntents(target, seen.Time, seen.ClockStep)
	w.contest.saw(*seen)
	w.timeUnready(*seen)
	if last := w.progress.Count; seen.Landed != nil {
		w.contest.wrote(*seen.Landed)
		w.progress.LastScale = seen.Landed.Time
		w.reportLanded(*seen.Landed)
	} else if last != nil && *last != target.Count {
		w.outside = outsideChange{*last, target.Count}
	}
	w.progress.Time, w.progress.Count = seen.Time, new(target.Count)
}

// read asks for every metric at once, so that a slow source takes no time from the others.
func (w *worker) read(life context.Context, replicas []scaler.Replica) ([]scaler.Reading, []error) {
	ctx, cancel := context.WithTimeout(life, readTimeout)
	defer cancel()
	readings, errs := make([]scaler.Reading, len(w.policy.Metrics)), make([]error, len(w.policy.Metrics))
	request := sources.Request{Replicas: replicas, Period: w.period, Window: w.window()}
	w.meter.Store(&meter{w.open.Usage, request})
	done := make(chan struct{}, len(readings))
	for i, metric := range w.policy.Metrics {
		request := request
		request.Metric = metric
		go func() {
			readings[i], errs[i] = readMetric(ctx, w.open.Sources[i], request)
			done <- struct{}{}
		}()
	}
	// A source that hangs must not keep a proxy from hearing of a replica that has gone.
	for waiting := len(readings); waiting > 0; {
		select {
		case <-done:
			waiting--
		case <-w.superviseNow:
			w.supervise(life)
		}
	}
	return readings, errs
}

// readMetric returns a reading with no data beside any error, and for a source that panics.
func readMetric(ctx context.Context, source sources.Source, request sources.Request) (reading scaler.Reading, err error) {
	err = panics.Catch(func() (err error) {
		reading, err = source.Read(ctx, request)
		return err
	})
	if err != nil {
		reading = scaler.Reading{Error: err.Error(), Empty: errors.Is(err, sources.ErrEmpty), Warning: reading.Warning}
	}
	if reading.Age != nil {
		reading.Age = new(reading.Age.Round(time.Millisecond)) // as a trace has it, so that a replay decides the same
	}
	return clipReading(reading), err
}
