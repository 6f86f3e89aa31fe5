package history

import (
	"encoding/json"
	"iter"
	"slices"

	"hpad/internal/status"
)

// Entry is one line of a segment: a sync, with what is needed to read it after its policy has changed.
type Entry struct {
	status.Point
	// Metrics says which metric each of the point's values is of.
	Metrics       []status.Axis `json:"metrics"`
	PeriodSeconds float64       `json:"periodSeconds"`
}

func (e Entry) isWhole() bool {
	return !e.Time.IsZero() && len(e.Values) == len(e.Metrics) && len(e.Targets) == len(e.Metrics) && len(e.Loads) == len(e.Metrics)
}

// decodeEntries returns the entries in order of time. It leaves out damaged lines, which then show as a gap.
func decodeEntries(lines [][]byte) []Entry {
	entries := make([]Entry, 0, len(lines))
	for _, line := range lines {
		var entry Entry
		if json.Unmarshal(line, &entry) == nil && entry.isWhole() {
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return entries
}

// entriesOf reads segments one at a time, and marks the entries that come after a gap.
func entriesOf(segments []segment) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var last Entry
		for _, segment := range segments {
			lines, err := segment.lines()
			if err != nil {
				yield(Entry{}, err)
				return
			}
			// A day and its hours overlap until the hours have been removed.
			covered := last.Time
			for _, entry := range decodeEntries(lines) {
				if !entry.Time.After(covered) {
					continue
				}
				entry.AfterGap = entry.AfterGap || isGap(last, entry, segment.span)
				last = entry
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}

func isGap(before, entry Entry, in span) bool {
	if before.Time.IsZero() {
		return false
	}
	longest := status.LongestSyncInterval(max(before.PeriodSeconds, entry.PeriodSeconds))
	// The gaps inside a day were marked before it was thinned, and it kept the last sync of each step.
	// It also kept its first sync, so the time across midnight is still the true one.
	if in.length == day && !before.Time.Before(in.start) {
		longest += thinStep
	}
	return entry.Time.Sub(before.Time) > longest
}
