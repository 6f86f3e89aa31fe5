package scaler

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// History is what one sync hands to the next. The zero value is that of a new policy.
// A History never changes: [Settle] returns a new one.
type History struct{ memory memory }

// historyVersion is the version of a History's JSON form.
const historyVersion = 1

type memory struct {
	Version int `json:"version"`
	// Recommendations is empty only before the first sync.
	Recommendations []run    `json:"recommendations,omitempty"`
	Added           []change `json:"added,omitempty"`
	Removed         []change `json:"removed,omitempty"`
	// Resets has when the last few were first seen.
	Resets []time.Time `json:"resets,omitempty"`
	// IdleSince is for an activation, and NoDataSince for a fallback. Each is zero while that is not so.
	IdleSince   time.Time   `json:"idleSince,omitzero"`
	IdleSeen    time.Time   `json:"idleSeen,omitzero"`
	NoDataSince time.Time   `json:"noDataSince,omitzero"`
	Burst       burstMemory `json:"burst,omitzero"`
	// ScaledToZero tells our own zero, which metrics may end, from one that a person set.
	ScaledToZero bool       `json:"scaledToZero,omitempty"`
	Conditions   Conditions `json:"conditions,omitzero"`
}

// run stands for consecutive equal recommendations. A window needs only the last of them.
type run struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
	// Blind is how much of the time since then had no data.
	Blind time.Duration `json:"blind,omitempty"`
}

// watched is how much time since the run is backed by data, given how far the samples lag behind the clock.
func (r run) watched(now time.Time, lag time.Duration) time.Duration {
	return max(now.Sub(r.Last)-r.Blind-lag, 0)
}

// change is a number of replicas that one write added or removed.
type change struct {
	Replicas int       `json:"replicas"`
	Time     time.Time `json:"time"`
}

// Conditions returns the conditions as the last sync left them.
func (h History) Conditions() Conditions { return h.memory.Conditions }

// ScaledToZero reports whether the last count of 0 is one that metrics may end.
func (h History) ScaledToZero() bool { return h.memory.ScaledToZero }

// Len returns how many recommendations and changes the history holds. The time of a decision grows with it.
func (h History) Len() int {
	return len(h.memory.Recommendations) + len(h.memory.Added) + len(h.memory.Removed) + len(h.memory.Resets)
}

// AddsTo reports whether the history is worth storing in the place of that of the sync before.
// It is not if only time has passed: once [Observation.Resumed], the two decide the same.
func (h History) AddsTo(before History) bool {
	a, b := h.memory, before.memory
	return a.gist() != b.gist() || !slices.Equal(a.Added, b.Added) || !slices.Equal(a.Removed, b.Removed) || !slices.Equal(a.Resets, b.Resets)
}

// gist is what a steady policy keeps the same.
type gist struct {
	recommended                  int
	scaledToZero, noData, bursts bool
	reasons                      [3]Reason
}

func (m memory) gist() gist {
	c := m.Conditions
	g := gist{scaledToZero: m.ScaledToZero, noData: !m.NoDataSince.IsZero(), bursts: !m.Burst.Until.IsZero()}
	g.reasons = [...]Reason{c.AbleToScale.Reason, c.ScalingActive.Reason, c.ScalingLimited.Reason}
	if runs := m.Recommendations; len(runs) > 0 {
		g.recommended = runs[len(runs)-1].Count
	}
	return g
}

// MarshalJSON writes a versioned form that every later release reads.
func (h History) MarshalJSON() ([]byte, error) {
	h.memory.Version = historyVersion
	return json.Marshal(h.memory)
}

// UnmarshalJSON reads what MarshalJSON wrote, and refuses a version that it does not know.
func (h *History) UnmarshalJSON(data []byte) error {
	var m memory
	if err := json.Unmarshal(data, &m); err != nil {
		return err
	}
	if m.Version != historyVersion {
		return fmt.Errorf("the history has version %d, and this release reads version %d", m.Version, historyVersion)
	}
	h.memory = m
	return nil
}

// shifted returns a copy that shares nothing with m, with every time moved by step.
func (m memory) shifted(step time.Duration) memory {
	m.Recommendations = slices.Clone(m.Recommendations)
	m.Added = slices.Clone(m.Added)
	m.Removed = slices.Clone(m.Removed)
	for i, r := range m.Recommendations {
		m.Recommendations[i].Last = r.Last.Add(step)
	}
	for _, since := range []*time.Time{&m.IdleSince, &m.IdleSeen, &m.NoDataSince, &m.Burst.Until, &m.Burst.Stepped, &m.Burst.Served} {
		if !since.IsZero() {
			*since = since.Add(step)
		}
	}
	m.Resets = slices.Clone(m.Resets)
	for i, at := range m.Resets {
		m.Resets[i] = at.Add(step)
	}
	for _, changes := range [][]change{m.Added, m.Removed} {
		for i, c := range changes {
			changes[i].Time = c.Time.Add(step)
		}
	}
	return m
}

// withChange puts c in the place of the last change that its own direction no longer needs.
// The other direction's limits may still need that one, but Kubernetes drops it, and so we do.
func withChange(changes []change, c change, rules Rules) []change {
	longest := rules.LongestPeriod()
	for i, old := range slices.Backward(changes) {
		if c.Time.Sub(old.Time) > longest {
			changes[i] = c
			return changes
		}
	}
	return append(changes, c)
}

// changedSince sums the changes made after start.
func changedSince(changes []change, start time.Time) int {
	replicas := 0
	for _, c := range changes {
		if c.Time.After(start) {
			replicas += c.Replicas
		}
	}
	return replicas
}
