package status

import (
	"slices"
	"sync"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/text"
)

const (
	// maxEvents is how many events each policy keeps.
	maxEvents = 50
	// maxEventSize has room for the messages of several metrics.
	maxEventSize = 4 * text.MessageSize
)

// The types of an event.
const (
	Normal  = "Normal"
	Warning = "Warning"
)

// Event is something that happened to a policy, once or in several consecutive syncs.
type Event struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	state.Event

	// repeatKey is the same for all repeats of one event.
	repeatKey string
}

// Log is a policy's recent events. It is safe for concurrent use.
type Log struct {
	policy manifest.Key

	mu     sync.Mutex
	events []Event
}

// NewLog returns a log that has the stored events.
func NewLog(policy manifest.Key, stored []state.Event) *Log {
	l := &Log{policy: policy}
	for _, event := range stored {
		l.events = appendBounded(l.events, l.withPolicy(event), maxEvents)
	}
	return l
}

func (l *Log) withPolicy(event state.Event) Event {
	event.Message = text.Clip(event.Message, maxEventSize)
	return Event{Namespace: l.policy.Namespace, Name: l.policy.Name, Event: event}
}

// StoredEvents returns the events in the form that the store keeps and NewLog takes.
func (l *Log) StoredEvents() (stored []state.Event) {
	for _, e := range l.Events() {
		stored = append(stored, e.Event)
	}
	return stored
}

// AddEvent adds an event, or counts it as a repeat if an earlier event has the same non-empty repeatKey.
// It returns the event with its count, which is 1 for a new event.
func (l *Log) AddEvent(at time.Time, kind, reason, message, repeatKey string) Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	event := l.withPolicy(state.Event{Type: kind, Reason: reason, Message: message, Count: 1, First: at, Last: at})
	event.repeatKey = repeatKey
	if i := slices.IndexFunc(l.events, func(e Event) bool { return repeatKey != "" && e.repeatKey == repeatKey }); i >= 0 {
		event.First = l.events[i].First
		event.Count = l.events[i].Count + 1
		l.events = slices.Delete(l.events, i, i+1)
	}
	l.events = appendBounded(l.events, event, maxEvents)
	return event
}

// Events returns the events, ordered by when each last happened.
func (l *Log) Events() []Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Event{}, l.events...)
}

func appendBounded[T any](items []T, item T, limit int) []T {
	// The slice grows here, because append could allocate up to twice the limit.
	if len(items) == cap(items) && len(items) < limit {
		items = append(make([]T, 0, min(2*len(items)+1, limit)), items...)
	}
	return append(slices.Delete(items, 0, max(len(items)+1-limit, 0)), item)
}
