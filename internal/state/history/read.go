package history

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"hpad/internal/state"
	"hpad/internal/status"
)

const (
	// pageSize is the most points of one reply that is not thinned. It and the next two bound the memory of a request.
	pageSize = 2000
	// maxSteps is the most steps of a reply that is thinned.
	maxSteps = 1000
	// maxChangesPerStep is more than one pixel or one cell of a chart can show.
	maxChangesPerStep = 6
)

// Query selects a stretch of a target's history.
type Query struct {
	Target state.Target
	// Metrics are the first metrics of the result, whether or not it has values of them.
	Metrics      []status.Axis
	Since, Until time.Time
	// Step, if set, thins the result to a few points for each step. Otherwise the result is one page of all that is stored.
	Step time.Duration
}

// Read answers a query. It holds one segment in memory at a time, beside the result.
func (s *Store) Read(ctx context.Context, query Query) (status.History, error) {
	result := status.History{Since: query.Since, Until: query.Until, Metrics: append([]status.Axis{}, query.Metrics...), Points: []status.Point{}}
	add := func(entry Entry) { result.Add(entry.Point, entry.Metrics) }
	thinned := newThinner(max(query.Step, query.Until.Sub(query.Since)/maxSteps), maxChangesPerStep, add)
	var last status.Point
	for entry, err := range s.entriesBetween(ctx, query.Target, query.Since, query.Until) {
		switch {
		case err != nil:
			return status.History{}, err
		case query.Step > 0:
			thinned.add(entry)
		// The next page starts at this one's last time, so the points of one time must stay together.
		case len(result.Points) >= pageSize && entry.Time.After(last.Time):
			result.More = true
			return result, nil
		default:
			add(entry)
		}
		result.ReplicaHours.Add(last, entry.Point)
		last = entry.Point
	}
	thinned.flush()
	return result, nil
}

// entriesBetween yields a target's entries from one time to another, and holds the target's lock meanwhile. An error is its last item.
func (s *Store) entriesBetween(ctx context.Context, target state.Target, since, until time.Time) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		dir, unlock := s.lock(folderOf(target))
		defer unlock()
		s.inherit(target, dir)
		segments, err := listSegments(dir)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		segments = slices.DeleteFunc(segments, func(s segment) bool { return !s.end().After(since) || s.start.After(until) })
		for entry, err := range entriesOf(segments) {
			switch err := cmp.Or(err, ctx.Err()); {
			case err != nil:
				yield(Entry{}, err)
				return
			case entry.Time.Before(since) || entry.Time.After(until):
			case !yield(entry, nil):
				return
			}
		}
	}
}
