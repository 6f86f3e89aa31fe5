package scaler

import (
	"encoding/json"
	"iter"
	"slices"
	"time"
)

// recommendation stands for consecutive syncs that recommended the same count. A window needs only the time of the last one.
type recommendation struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
	// Blind is how much of the time since Last had no data.
	Blind time.Duration `json:"blind,omitempty"`
}

// observedAge returns how much of the time since the recommendation is covered by data that has already arrived.
func (r recommendation) observedAge(now time.Time, lag time.Duration) time.Duration {
	return max(now.Sub(r.Last)-r.Blind-lag, 0)
}

// recommendations is a list, oldest first. Most syncs change only the time of the latest entry,
// so that one is kept apart, and the others can be shared with the previous history.
type recommendations struct {
	earlier []recommendation
	latest  recommendation
	// filled is false for an empty list.
	filled bool
}

func recommendationsOf(list []recommendation) recommendations {
	if len(list) == 0 {
		return recommendations{}
	}
	last := len(list) - 1
	return recommendations{earlier: list[:last], latest: list[last], filled: true}
}

func (l *recommendations) all() iter.Seq[recommendation] {
	return func(yield func(recommendation) bool) {
		for _, r := range l.earlier {
			if !yield(r) {
				return
			}
		}
		if l.filled {
			yield(l.latest)
		}
	}
}

func (l recommendations) len() int {
	if !l.filled {
		return 0
	}
	return len(l.earlier) + 1
}

// list returns a copy that the caller may change.
func (l recommendations) list() []recommendation {
	if !l.filled {
		return nil
	}
	list := make([]recommendation, l.len())
	copy(list, l.earlier)
	list[len(l.earlier)] = l.latest
	return list
}

// add appends a recommendation, which replaces the latest one if it has the same count.
func (l *recommendations) add(r recommendation) {
	if l.filled && l.latest.Count != r.Count {
		l.earlier = l.list()
	}
	l.latest = r
	l.filled = true
}

// forget removes the recommendations whose observed age is above a window.
func (l *recommendations) forget(window time.Duration, now time.Time, lag time.Duration) {
	since := now.Add(-window)
	// The first test is only a quick way to rule out the second.
	expired := func(r recommendation) bool { return r.Last.Before(since) && r.observedAge(now, lag) > window }
	for len(l.earlier) > 0 && expired(l.earlier[0]) {
		l.earlier = l.earlier[1:]
	}
	// A later entry can expire first if the clock was set back.
	if expired(l.latest) || slices.ContainsFunc(l.earlier, expired) {
		*l = recommendationsOf(slices.DeleteFunc(l.list(), expired))
	}
}

func (l recommendations) MarshalJSON() ([]byte, error) { return json.Marshal(l.list()) }

func (l *recommendations) UnmarshalJSON(data []byte) error {
	var list []recommendation
	err := json.Unmarshal(data, &list)
	*l = recommendationsOf(list)
	return err
}
