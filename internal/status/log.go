package status

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/scaler"
)

// How much of its past each policy keeps in memory.
const (
	maxEvents = 50
	maxPoints = 360
)

// The types of an event.
const (
	Normal  = "Normal"
	Warning = "Warning"
)

// Event is something that happened to a policy, once or in several syncs on end.
type Event struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Type      string    `json:"type"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Count     int       `json:"count"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`

	series string
}

// Point is one sync on a chart. What it could not tell is nil.
type Point struct {
	Time     time.Time `json:"time"`
	Current  *int      `json:"current,omitempty"`
	Wanted   *int      `json:"wanted,omitempty"`
	Allowed  *int      `json:"allowed,omitempty"`
	ScaledTo *int      `json:"scaledTo,omitempty"`
	// Values has an entry for each metric of the History.
	Values []*float64 `json:"values"`
}

// History is what a policy's charts show.
type History struct {
	Metrics []Axis  `json:"metrics"`
	Points  []Point `json:"points"`
}

// Axis is a metric, and the level that it is kept at.
type Axis struct {
	Name   string  `json:"name"`
	Unit   string  `json:"unit"`
	Target float64 `json:"target"`
}

// Log is a policy's recent events and syncs. It is safe for concurrent use.
type Log struct {
	policy manifest.Key

	mu      sync.Mutex
	events  []Event
	history History
}

// NewLog returns a log that has the stored events.
func NewLog(policy manifest.Key, stored []state.Event) *Log {
	l := &Log{policy: policy}
	for _, e := range stored {
		l.events = appendBounded(l.events, Event{policy.Namespace, policy.Name, e.Type, e.Reason, e.Message, e.Count, e.First, e.Last, ""}, maxEvents)
	}
	return l
}

// StoredEvents returns the events as NewLog takes them.
func (l *Log) StoredEvents() (stored []state.Event) {
	for _, e := range l.Events() {
		stored = append(stored, state.Event{Type: e.Type, Reason: e.Reason, Message: e.Message, Count: e.Count, First: e.First, Last: e.Last})
	}
	return stored
}

// AddEvent counts an event as a repeat of the last of its series. One with no series is never a repeat.
func (l *Log) AddEvent(at time.Time, kind, reason, message, series string) (isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	event := Event{l.policy.Namespace, l.policy.Name, kind, reason, message, 1, at, at, series}
	if i := slices.IndexFunc(l.events, func(e Event) bool { return series != "" && e.series == series }); i >= 0 {
		event.First, event.Count = l.events[i].First, l.events[i].Count+1
		l.events = slices.Delete(l.events, i, i+1)
	}
	l.events = appendBounded(l.events, event, maxEvents)
	return event.Count == 1
}

// Events returns the events, by when each last happened.
func (l *Log) Events() []Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Event{}, l.events...)
}

// AddPoint adds a sync. The decision is nil for one that could not observe its target.
func (l *Log) AddPoint(at time.Time, metrics []scaler.Metric, decision *scaler.Decision, outcome scaler.Outcome) {
	point := Point{Time: at, Values: make([]*float64, len(metrics))}
	if decision != nil {
		// Copies, so that a point does not keep its whole decision alive.
		point.Current, point.Wanted, point.Allowed = new(decision.Current), decision.Recommended, new(decision.Desired)
		for i, proposal := range decision.Proposals {
			point.Values[i] = Measured(proposal)
		}
	}
	if outcome.Result == scaler.Written {
		point.ScaledTo = new(outcome.Reached)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.history.follow(metrics)
	// A steady stretch needs only its two ends.
	if points := l.history.Points; len(points) >= 2 && point.equals(points[len(points)-1]) && point.equals(points[len(points)-2]) {
		l.history.Points = points[:len(points)-1]
	}
	l.history.Points = appendBounded(l.history.Points, point, maxPoints)
}

// History returns the points, oldest first.
func (l *Log) History() History {
	l.mu.Lock()
	defer l.mu.Unlock()
	return History{append([]Axis{}, l.history.Metrics...), append([]Point{}, l.history.Points...)}
}

// follow keeps the values of the metrics that an edit of the policy left in it.
func (h *History) follow(metrics []scaler.Metric) {
	axes := make([]Axis, len(metrics))
	for i, metric := range metrics {
		axes[i] = AxisOf(metric)
	}
	if slices.Equal(axes, h.Metrics) {
		return
	}
	for p, point := range h.Points {
		values := make([]*float64, len(axes))
		for i, axis := range axes {
			if was := slices.IndexFunc(h.Metrics, func(old Axis) bool { return old.Name == axis.Name && old.Unit == axis.Unit }); was >= 0 {
				values[i] = point.Values[was]
			}
		}
		h.Points[p].Values = values
	}
	h.Metrics = axes
}

// AxisOf returns a metric's target, in the unit that Measured has its value in.
func AxisOf(metric scaler.Metric) Axis {
	axis := Axis{Name: metric.String(), Target: float64(metric.Target.Value) / 1000}
	if metric.Target.Type == scaler.UtilizationTarget {
		axis.Unit, axis.Target = "percent", float64(metric.Target.Utilization)
	} else if metric.Type.IsResource() {
		axis.Unit = map[scaler.Resource]string{scaler.CPU: "cores", scaler.Memory: "bytes"}[scaler.Resource(metric.Name)]
	}
	return axis
}

// Measured returns the value that a proposal compared with its target, and nil if it had none.
func Measured(p scaler.Proposal) *float64 {
	switch {
	case p.Error != "":
		return nil
	case p.Metric.Target.Type == scaler.UtilizationTarget:
		return new(float64(p.Utilization))
	}
	return new(float64(p.Value) / 1000)
}

func (p Point) equals(other Point) bool {
	p.Time = other.Time
	return reflect.DeepEqual(p, other)
}

func appendBounded[T any](items []T, item T, most int) []T {
	return append(slices.Delete(items, 0, max(len(items)+1-most, 0)), item)
}
