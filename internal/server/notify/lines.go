package notify

import (
	"fmt"
	"strings"

	"hpad/internal/text"
)

const (
	// Up to maxSpelledOut events with the same reason get a line each. More share one.
	maxSpelledOut = 3
	// A shared line names maxNamed of its events.
	maxNamed = 8

	minLineSize, maxLineSize = 200, 900
)

// lines returns the message's events for people to read. Escaped and joined, they have at most size bytes.
func (m message) lines(size int, escape *strings.Replacer) (lines []string) {
	const roomForLastLine = 50
	size -= roomForLastLine
	left := len(m.all)
	for _, group := range lineGroups(m.all) {
		line, fits := fitLine(describe(group), size, escape)
		if !fits {
			return append(lines, fmt.Sprintf("and %d more: see hpad get", left))
		}
		lines = append(lines, line)
		size -= len(line) + len("\n")
		left -= len(group)
	}
	return lines
}

// fitLine escapes a line and cuts it to size bytes, unless that would leave too little to read.
func fitLine(line string, size int, escape *strings.Replacer) (escaped string, fits bool) {
	line = text.Line(line)
	// The cut comes first, or it could split an escape.
	for cut := maxLineSize; cut >= minLineSize; cut -= 100 {
		if escaped = escape.Replace(text.Clip(line, cut)); len(escaped) <= size {
			return escaped, true
		}
	}
	return "", false
}

// lineGroups returns the events of each line.
func lineGroups(events []event) (groups [][]event) {
	for _, alike := range runs(events, func(a, b event) bool { return a.Status == b.Status && a.Reason == b.Reason }) {
		if len(alike) > maxSpelledOut {
			groups = append(groups, alike)
			continue
		}
		for _, e := range alike {
			groups = append(groups, []event{e})
		}
	}
	return groups
}

func describe(events []event) string {
	first := events[0]
	what := first.Reason
	if first.Status == resolved {
		what = "resolved " + what
	}
	switch {
	case first.Status == test:
		return first.Message
	case len(events) == 1:
		return fmt.Sprintf("%s: %s: %s", first.name(), what, first.Message)
	}
	var names []string
	for _, e := range events[:min(len(events), maxNamed)] {
		names = append(names, e.name())
	}
	list := strings.Join(names, ", ")
	if more := len(events) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s: %s, such as %s: %s", list, what, first.name(), first.Message)
}
