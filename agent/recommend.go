package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"hpad/internal/metric/sizing"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/scaler"
)

// declaredTimeout keeps a backend that hangs from hiding what the agent knows without it.
const declaredTimeout = 3 * time.Second

// Recommend works out requests from what a policy's syncs have measured. It measures nothing itself.
func (a *Agent) Recommend(ctx context.Context, key manifest.Key) (sizing.Recommendation, error) {
	w := a.view.Load().byKey[key]
	if w == nil {
		return sizing.Recommendation{}, status.ErrNoPolicy
	}
	snapshot := w.snapshot.Load()
	progress := w.publishedProgress.Load()
	m := w.usageReader.Load()
	subject := sizing.Subject{Key: key, Kind: progress.Target.Kind, Metrics: snapshot.HPA.Spec.Policy().Metrics, History: progress.Usage}
	subject.Requests, subject.MHz = m.requests()

	var doubts []string
	if len(subject.History) > 0 && a.setup.Declared != nil {
		err := withTimeout(ctx, declaredTimeout, func(ctx context.Context) (err error) {
			subject.Declared, err = a.setup.Declared(ctx, progress.Target)
			return err
		})
		if err != nil {
			doubts = append(doubts, fmt.Sprintf("The service's labels and limits cannot be read, so the snippet ignores them: %v.", err))
		}
	}
	r := sizing.Recommend(subject)
	r.Notes = slices.Concat(w.usageNotes(subject, snapshot, m), r.Notes, doubts)
	return r, nil
}

// requests returns those of the newest running replica, which in a rollout has the ones to come.
func (m *usageReader) requests() (requests map[string]scaler.Resources, mhz map[string]int) {
	if m == nil {
		return nil, nil
	}
	running := usage.Running(m.request.Replicas)
	if len(running) == 0 {
		return nil, nil
	}
	newest := slices.MaxFunc(running, func(a, b scaler.Replica) int { return a.Started.Compare(b.Started) })
	if source, ok := m.source.(usage.MHzReporter); ok {
		mhz = source.ReservedMHz(newest.ID)
	}
	return newest.Requests, mhz
}

// usageNotes say what keeps the history from growing. Any goroutine may call it.
func (w *worker) usageNotes(subject sizing.Subject, snapshot *status.Snapshot, m *usageReader) (notes []string) {
	lead := "No data"
	if len(subject.History) > 0 {
		lead = "No new data"
	}
	if cause := w.whyUnmeasured(subject, snapshot, m); cause != "" {
		notes = append(notes, fmt.Sprintf("%s: %s.", lead, cause))
	} else if gap := w.usageGap.Load(); gap != nil && *gap != nil {
		notes = append(notes, fmt.Sprintf("Some use is not measured: %v.", *gap))
	} else if len(subject.History) == 0 {
		notes = append(notes, "No data yet: the first samples are on their way.")
	}
	if len(subject.History) == 0 {
		return notes
	}
	if subject.Requests == nil {
		notes = append(notes, "Today's requests are unknown, and so is whether a Utilization target would shift.")
	}
	if w.setup.Store == (state.Nowhere{}) {
		notes = append(notes, "This agent stores nothing, so a restart forgets the data: run it with no --dry-run.")
	}
	return notes
}

// whyUnmeasured returns "" for a workload that each sync tries to measure.
func (w *worker) whyUnmeasured(subject sizing.Subject, snapshot *status.Snapshot, m *usageReader) string {
	if m == nil {
		return notObserved(snapshot).Error()
	}
	switch _, recalls := m.source.(usage.Recaller); {
	case !recalls:
		return "hpad cannot measure the CPU and memory of this kind of target"
	case !measuresUsage(subject.Metrics) && !w.setup.SampleUsage:
		return "the policy has no CPU or memory metric, so the agent does not measure them. " +
			"To have it do so, set sample_usage to true in its config, or HPAD_SAMPLE_USAGE=true"
	case subject.Requests == nil:
		return usage.ErrNoneRunning.Error()
	}
	return ""
}
