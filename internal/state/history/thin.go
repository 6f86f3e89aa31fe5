package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"hpad/internal/status"
)

// everyChange is the maxChanges of a thinner that drops no change.
const everyChange = math.MaxInt

// thinner picks the entries that are worth keeping from each step of time: the changes, the highest and lowest of each value, and the last.
// It averages nothing, so each entry that it keeps is a real sync with its real decision.
type thinner struct {
	step time.Duration
	// maxChanges is how many changes of one step are kept for being changes.
	maxChanges int
	keep       func(Entry)

	// These are of the present step. Records has the entry with the highest score so far, for each of the scores.
	changes []numbered
	records []record
	// last is the entry that was added last, in this step or an earlier one.
	last numbered
	// gapsKept is the count of gaps at the entry that was kept last.
	gapsKept int
}

// numbered is an entry with its place in the input, and the number of gaps up to it.
type numbered struct {
	Entry
	number, gaps int
}

type record struct {
	numbered
	score float64
}

func newThinner(step time.Duration, maxChanges int, keep func(Entry)) *thinner {
	return &thinner{step: step, maxChanges: maxChanges, keep: keep}
}

func (t *thinner) add(entry Entry) {
	sameMetrics := slices.EqualFunc(entry.Metrics, t.last.Metrics, func(a, b status.Axis) bool { return a.Name == b.Name && a.Unit == b.Unit })
	if !sameMetrics || !entry.Time.Truncate(t.step).Equal(t.last.Time.Truncate(t.step)) {
		t.flush()
	}
	next := numbered{entry, t.last.number + 1, t.last.gaps}
	if entry.AfterGap {
		next.gaps++
	}
	if len(t.changes) < t.maxChanges && (t.last.number == 0 || entry.DiffersFrom(t.last.Point)) {
		// The entry before a gap shows where the gap began.
		if entry.AfterGap && t.records != nil {
			t.changes = append(t.changes, t.last)
		}
		t.changes = append(t.changes, next)
	}
	for i, score := range scoresOf(entry.Point) {
		if i == len(t.records) {
			t.records = append(t.records, record{next, score})
		} else if score >= t.records[i].score {
			// The later of two equal scores wins, so that a steady step keeps only its last entry.
			t.records[i] = record{next, score}
		}
	}
	t.last = next
}

// flush ends the present step.
func (t *thinner) flush() {
	if t.records == nil {
		return
	}
	kept := append(t.changes, t.last) //nolint:gocritic // the changes are not used again
	for _, record := range t.records {
		kept = append(kept, record.numbered)
	}
	slices.SortFunc(kept, func(a, b numbered) int { return cmp.Compare(a.number, b.number) })
	for _, entry := range slices.CompactFunc(kept, func(a, b numbered) bool { return a.number == b.number }) {
		// A gap whose own entry was dropped grows to the next entry that is kept, and does not vanish.
		entry.AfterGap = entry.gaps > t.gapsKept
		t.gapsKept = entry.gaps
		t.keep(entry.Entry)
	}
	t.changes = nil
	t.records = nil
}

// scoresOf rates a point in each way that can make it the one to keep. A missing value gets the lowest score.
func scoresOf(p status.Point) []float64 {
	scores := []float64{
		high(p.Replicas), low(p.Replicas), low(p.Ready), high(p.Wanted),
		float64(len(p.Problems)), float64(len(p.Schedules)), oneIf(p.Pause != nil), oneIf(p.Deploy != ""),
	}
	for i, value := range p.Values {
		scores = append(scores, high(value), low(value), high(p.Loads[i]), oneIf(value == nil))
	}
	return scores
}

func high[T int | float64](value *T) float64 {
	if value == nil {
		return math.Inf(-1)
	}
	return float64(*value)
}

func low[T int | float64](value *T) float64 {
	if value == nil {
		return math.Inf(-1)
	}
	return -float64(*value)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
