package history

import (
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
)

const (
	// maxWaitingEvents is how many events of one policy can wait for its next sync.
	maxWaitingEvents = 50
	// eventTimeout is longer than any sync period. An event that has waited so long is of a policy that was removed.
	eventTimeout = 2 * time.Hour
)

// Recorder is the listener that adds each sync to a store, with the events that came since the sync before.
type Recorder struct {
	store   *Store
	log     hclog.Logger
	waiting map[manifest.Key][]status.Event
	// swept is when the events of removed policies were last dropped.
	swept time.Time
	// isFailing is set while syncs cannot be added, so that the log says so once.
	isFailing bool
}

// NewRecorder returns a listener that adds to the store.
func NewRecorder(store *Store, log hclog.Logger) *Recorder {
	return &Recorder{store: store, log: log, waiting: map[manifest.Key][]status.Event{}}
}

// Action implements [status.Listener].
func (*Recorder) Action() string { return "Archive" }

// Happened implements [status.Listener].
func (r *Recorder) Happened(event status.Event) {
	key := manifest.Key{Namespace: event.Namespace, Name: event.Name}
	if len(r.waiting[key]) < maxWaitingEvents {
		r.waiting[key] = append(r.waiting[key], event)
	}
	if time.Since(r.swept) > eventTimeout {
		maps.DeleteFunc(r.waiting, func(_ manifest.Key, events []status.Event) bool { return time.Since(events[0].First) > eventTimeout })
		r.swept = time.Now()
	}
}

// Synced implements [status.Listener]. It returns no error of the disk, which is one problem of the agent and not one of each policy.
func (r *Recorder) Synced(result status.SyncResult) error {
	snapshot := result.Snapshot
	if result.Interrupted || snapshot.Target == (state.Target{}) {
		return nil
	}
	entry := Entry{PeriodSeconds: snapshot.Period.Seconds()}
	entry.Point, entry.Metrics = result.Point()
	for _, event := range r.waiting[snapshot.HPA.Key()] {
		entry.Events = append(entry.Events, status.PointEvent{Type: event.Type, Reason: event.Reason, Message: event.Message})
	}
	delete(r.waiting, snapshot.HPA.Key())
	// The target's history is that of the policy which scales it.
	if !slices.Contains(entry.Problems, status.DuplicateTarget) {
		r.logChange(r.store.Add(snapshot.Target, entry))
	}
	return nil
}

func (r *Recorder) logChange(err error) {
	switch {
	case err != nil && !r.isFailing:
		r.log.Warn("cannot keep the history", "reason", status.FailedHistory, "detail", err)
	case err == nil && r.isFailing:
		r.log.Info("cleared", "reason", status.FailedHistory, "was", "cannot keep the history")
	}
	r.isFailing = err != nil
}
