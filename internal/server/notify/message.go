package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxEvents keeps a message under the megabyte that web servers commonly accept.
const maxEvents = 1000

// message is one notification. Its JSON is what a plain webhook gets, and the other formats are made from it.
type message struct {
	// Summary is one line. It has no text from outside but the names of the host and of a policy, so it is safe as a title.
	Summary string    `json:"summary"`
	Agent   string    `json:"agent"`
	DryRun  bool      `json:"dryRun"`
	Time    time.Time `json:"time"`
	// Events are the first of all, and Omitted counts the rest.
	Events  []event `json:"events"`
	Omitted int     `json:"omitted"`

	all []event
}

// event is the beginning or the end of a trouble, a scale, or a test.
type event struct {
	Status    eventStatus `json:"status"`
	Kind      Kind        `json:"kind,omitempty"`
	Reason    string      `json:"reason"`
	Namespace string      `json:"namespace,omitempty"`
	Policy    string      `json:"policy,omitempty"`
	Subject   string      `json:"subject,omitempty"`
	Message   string      `json:"message"`
	Since     time.Time   `json:"since"`
	Until     time.Time   `json:"until,omitzero"`

	// trouble is nil for a scale or a test.
	trouble *trouble
}

type eventStatus string

const (
	firing   eventStatus = "firing"
	resolved eventStatus = "resolved"
	scaled   eventStatus = "scaled"
	test     eventStatus = "test"
)

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// event returns the trouble's news.
func (t *trouble) event() event {
	e := event{
		Status: firing, Kind: t.kind, Reason: t.reason, Namespace: t.namespace, Policy: t.policy, Subject: t.subject,
		Message: t.message, Since: stamp(t.since), trouble: t,
	}
	if !t.ended {
		return e
	}
	e.Status = resolved
	e.Until = stamp(t.goneSince)
	e.Message = fmt.Sprintf("ended after %s", max(e.Until.Sub(e.Since), 0))
	if t.removed {
		e.Message += ", since the policy no longer runs"
	}
	if t.told == nil {
		e.Message += ", before it could be told: " + t.message
	} else {
		// The end has the reason that the beginning had, so that a script can pair them.
		e.Reason = t.told.Reason
	}
	return e
}

// name returns what the event is about. It always shows the namespace, since one channel may hear of several.
func (e event) name() string {
	switch {
	case e.Policy != "":
		return e.Namespace + "/" + e.Policy
	case e.Namespace != "":
		return fmt.Sprintf("%s (namespace %s)", e.Subject, e.Namespace)
	}
	return e.Subject
}

// message lists at most room events, with the troubles that begin first.
func (s Sender) message(events []event, room int) message {
	order := []eventStatus{firing, resolved, scaled, test}
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Or(slices.Index(order, a.Status)-slices.Index(order, b.Status), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.name(), b.name()))
	})
	from := "hpad on " + s.Host
	if s.DryRun {
		from += " (dry run)"
	}
	listed := min(len(events), room)
	return message{
		Summary: from + ": " + summarize(events), Agent: s.Host, DryRun: s.DryRun, Time: stamp(time.Now()),
		Events: events[:listed], Omitted: len(events) - listed, all: events,
	}
}

// status is that of the message's most urgent event.
func (m message) status() eventStatus { return m.all[0].Status }

var headlines = map[Kind]string{
	atMaximum:   "held at the maximum",
	noData:      "no data",
	unreachable: "cannot observe the target",
	blocked:     "scaling is blocked",
	failing:     "scaling fails",
	unplaced:    "no room for replicas",
	unhealthy:   "replicas are not ready",
	paused:      "still paused",
	invalid:     "a policy is not valid",
	ofAgent:     "the agent has a problem",
	warning:     "a warning",
}

// summarize says what the events are, such as "no data (500 policies)".
func summarize(events []event) string {
	var parts []string
	for _, group := range runs(events, func(a, b event) bool { return a.Status == b.Status }) {
		switch group[0].Status {
		case firing:
			parts = append(parts, headline(group))
		case resolved:
			parts = append(parts, "resolved: "+headline(group))
		case scaled:
			parts = append(parts, "scaled"+scope(group))
		case test:
			parts = append(parts, "a test message")
		}
	}
	return strings.Join(parts, "; ")
}

// headline names up to two kinds of trouble, and only counts the troubles of more.
func headline(events []event) string {
	byKind := map[Kind][]event{}
	for _, e := range events {
		byKind[e.Kind] = append(byKind[e.Kind], e)
	}
	if len(byKind) > 2 {
		return fmt.Sprintf("%d troubles", len(events))
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		parts = append(parts, cmp.Or(headlines[kind], "a trouble")+scope(byKind[kind]))
	}
	return strings.Join(parts, ", ")
}

// scope names the events' policy, or counts their policies.
func scope(events []event) string {
	var name string
	policies := map[string]bool{}
	for _, e := range events {
		if e.Policy != "" {
			name = e.name()
			policies[name] = true
		}
	}
	switch len(policies) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(" (%.100s)", name)
	}
	return fmt.Sprintf(" (%d policies)", len(policies))
}

// runs splits a list wherever two neighbors are not alike.
func runs[T any](items []T, alike func(a, b T) bool) (groups [][]T) {
	start := 0
	for i := range items {
		if i+1 == len(items) || !alike(items[i], items[i+1]) {
			groups = append(groups, items[start:i+1])
			start = i + 1
		}
	}
	return groups
}
