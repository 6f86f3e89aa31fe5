package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/usage"
	"hpad/scaler"
	"hpad/sources"
)

// duplicateTarget is the reason of ScalingActive for the policy that lost its target to another.
const duplicateTarget scaler.Reason = "DuplicateTarget"

// gapPatience covers the time that Prometheus takes to find and scrape a new replica.
const gapPatience = 2 * time.Minute

func (w *worker) reportUnobserved(err error) {
	conditions := w.history.Conditions()
	conditions.AbleToScale = scaler.Condition{Reason: scaler.FailedGetScale, Message: err.Error()}
	finding := finding{topic: "target", level: hclog.Warn, summary: "cannot observe the target", reason: scaler.FailedGetScale, detail: err.Error()}
	if errors.Is(err, errDuplicate) {
		conditions = scaler.Conditions{ScalingActive: scaler.Condition{Reason: duplicateTarget, Message: err.Error()}}
		finding.summary, finding.reason = "two policies for one target", duplicateTarget
	}
	// The other findings are unknown now, not cleared.
	w.journal.raise(finding)
	w.publish(func(s *status.Snapshot) {
		s.Conditions, s.Decision, s.Seen, s.Notes, s.Count = conditions, nil, nil, nil, nil
	})
}

func (w *worker) report(a attempt) {
	w.journal.update(w.findings(a))
	count := a.decision.Current
	if a.outcome.Result == scaler.Written {
		count = a.outcome.Reached
		w.logRescale(a)
	}
	w.publish(func(s *status.Snapshot) {
		s.Conditions, s.Decision, s.Seen, s.Notes, s.Count = w.history.Conditions(), &a.decision, &a.seen, a.state.Notes, &count
		if a.outcome.Result == scaler.Written {
			s.LastScale = s.LastSync
		}
	})
}

func (w *worker) logRescale(a attempt) {
	w.log.Info("scaled", "from", a.decision.Current, "to", a.outcome.Reached, "target", text.Line(w.target.String()),
		"reason", string(scaler.SucceededRescale), "why", text.Line(why(a.decision)))
}

func why(decision scaler.Decision) string { return strings.Join(decision.Steps, "; ") }

// findings lists all that an operator should know after a sync, whether or not it is new.
func (w *worker) findings(a attempt) []finding {
	var all []finding
	for _, note := range a.state.Notes {
		f := finding{topic: "note " + note.Reason, level: hclog.Info, summary: "about the target", reason: scaler.Reason(note.Reason), detail: note.Message, exact: true}
		if note.Warning {
			f.level, f.summary, f.exact = hclog.Warn, "problem with the target", false
		}
		all = append(all, f)
	}
	for i, proposal := range a.decision.Proposals {
		all = append(all, w.metricFindings(i, proposal, a)...)
	}
	if a.recordErr != nil {
		all = append(all, finding{topic: "record", level: hclog.Warn, summary: "cannot record", reason: "FailedRecord", detail: a.recordErr.Error()})
	}

	switch conditions := w.history.Conditions(); {
	case a.decision.Desired != a.decision.Current:
		return append(all, writeFindings(a)...)
	case len(a.decision.Proposals) == 0:
		return append(all, finding{topic: "disabled", level: hclog.Warn, summary: "not scaling", reason: scaler.ScalingDisabled, detail: why(a.decision)})
	case conditions.ScalingActive.Status && conditions.ScalingLimited.Reason == scaler.TooManyReplicas:
		return append(all, finding{topic: "limit", level: hclog.Info, summary: "at the maximum", reason: scaler.TooManyReplicas,
			detail: conditions.ScalingLimited.Message, fields: []any{"why", text.Line(why(a.decision))}})
	}
	return all
}

func (w *worker) metricFindings(i int, proposal scaler.Proposal, a attempt) []finding {
	f := finding{topic: "metric " + strconv.Itoa(i), level: hclog.Warn, reason: proposal.Metric.Type.FailureReason(), fields: []any{"metric", text.Line(proposal.Metric.String())}}
	if proposal.Error != "" {
		f.summary, f.detail = "no data, so no scale-down", proposal.Error
		// Replicas that have just started have no average yet, which is news only if it lasts.
		warmUp := 2*w.window + 2*w.period
		isNew := func(r scaler.Replica) bool {
			return r.State == scaler.Pending || a.seen.Time.Sub(r.ReadyChanged) < warmUp
		}
		onlyNew := !slices.ContainsFunc(a.seen.Replicas, func(r scaler.Replica) bool { return r.State.Live() && !isNew(r) })
		if errors.Is(a.readErrors[i], sources.ErrWarmingUp) || (a.readErrors[i] == nil && onlyNew) {
			f.patience = warmUp + usage.MinWindow
		}
		return []finding{f}
	}
	for _, replica := range a.seen.Replicas {
		if gap, ok := a.seen.Readings[i].Gaps[replica.ID]; ok {
			f.summary, f.detail, f.patience = "some replicas are unmeasured", gap, gapPatience
			f.fields = append(f.fields, "unmeasured", len(a.seen.Readings[i].Gaps), "first", text.Line(cmp.Or(replica.Name, replica.ID)))
			return []finding{f}
		}
	}
	return nil
}

func writeFindings(a attempt) []finding {
	f := finding{topic: "write", level: hclog.Info, detail: a.outcome.Message,
		fields: []any{"from", a.decision.Current, "to", a.decision.Desired, "why", text.Line(why(a.decision))}}
	switch {
	case a.outcome.Result == scaler.Written && a.writeErr == nil:
		return nil
	case a.outcome.Result == scaler.Deferred:
		f.summary, f.reason = "scale deferred", scaler.ScaleDeferred
	case a.outcome.Result == scaler.Withheld:
		// Each count that would have been written is a change of its own.
		f.topic, f.summary, f.reason = fmt.Sprint("write ", a.decision.Current, a.decision.Desired), "would scale", scaler.ScaleWithheld
	default:
		f.level, f.summary, f.reason = hclog.Error, "cannot scale", scaler.FailedUpdateScale
	}
	return []finding{f}
}
