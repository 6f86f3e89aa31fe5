package agent

import (
	"fmt"

	"hpad/internal/state"
	"hpad/scaler"
	"hpad/targets"
)

// noticeReset returns the reset that holds, if any: the count is a deploy's, and below the baseline.
func (w *worker) noticeReset(target targets.State, seen scaler.Observation) *scaler.Reset {
	baseline, deploy := &w.progress.Baseline, target.Deploy
	baseline.Seen = baseline.Seen.Add(seen.ClockStep)
	if seen.Landed != nil {
		*baseline = state.Baseline{Count: target.Count, Seen: seen.Time}
	}
	// Replicas that all started since are those of a stop and a start, which is someone's own doing.
	if deploy == nil || deploy.RunningSince.After(baseline.Seen) || seen.Pause != nil {
		return nil
	}
	from := baseline.Count
	if deploy.Replaced != nil {
		from = min(from, *deploy.Replaced)
	}
	if from <= target.Count {
		return nil
	}
	return &scaler.Reset{From: from, New: !baseline.Awaited}
}

// moveBaseline follows the count, except while that is on its way to another or waits to be restored.
func (w *worker) moveBaseline(a attempt) {
	switch baseline := &w.progress.Baseline; {
	case a.seen.Pause != nil:
		*baseline = state.Baseline{}
	case a.outcome.Result == scaler.Written:
		*baseline = state.Baseline{Count: a.outcome.Reached, Seen: w.setup.WallClock().Round(0)}
	case a.decision.Restores:
		baseline.Awaited = true
	case a.state.Busy == "", a.seen.Reset != nil:
		*baseline = state.Baseline{Count: a.seen.Count, Seen: a.seen.Time}
	}
}

// resetTrouble is the condition CountKept, which is there only while it is false.
func resetTrouble(a attempt) (scaler.Condition, bool) {
	switch d := a.decision; {
	case d.ResetsRepeat:
		return scaler.Condition{Reason: repeatedResets, Message: "the count keeps being reset, so another controller, such as a GitOps tool, seems to set it; " +
			"hpad restores nothing while that goes on: have that one leave the count alone"}, true
	case d.Restores && a.outcome.Result != scaler.Written:
		return scaler.Condition{Reason: restorePending, Message: fmt.Sprintf(
			"a deploy reset the count from %d to %d, and its restore waits: %s; %s", a.seen.Reset.From, d.Current, a.outcome.Message, a.state.Deploy.Prevention)}, true
	}
	return scaler.Condition{}, false
}
