// Package sizing learns what containers use, and works out what they should request. It has no clock and does no I/O.
package sizing

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// Data ages by measured time and not by the clock, so an outage, a clock step or a month at zero replicas erases nothing.
const (
	day = 24 * time.Hour
	// With this half-life, a weekend does not outweigh the week before it.
	halfLife = 3 * day
	// peakDays is a whole week, and the day that is under way.
	peakDays = 8
)

// History is what has been learned of a workload, by container. It is stored, and never changes once made.
type History map[string]containerHistory

type containerHistory struct {
	CPU    cpuHistory    `json:"cpu,omitzero"`
	Memory memoryHistory `json:"memory,omitzero"`
	Last   time.Time     `json:"last"`
}

// coverage is how much has been measured. Replicas that run side by side add samples, but no time.
type coverage struct {
	Seconds float64 `json:"seconds"`
	Samples int64   `json:"samples"`
}

// cpuHistory is in millicores, or in MHz if CoreMHz is set, so that nodes of different speeds can be compared.
type cpuHistory struct {
	coverage
	histogram
	CoreMHz float64 `json:"coreMHz,omitempty"`
}

type memoryHistory struct {
	coverage
	// Peaks has each measured day's highest use in bytes, oldest first.
	Peaks []int64 `json:"peaks"`
}

// With returns the history after one sync's uses, which stand for the span of time that ends now.
// It forgets the containers that none of the replicas has.
func (h History) With(uses []usage.Use, replicas []scaler.Replica, span time.Duration, now time.Time) History {
	byContainer := map[string][]usage.Use{}
	for _, use := range uses {
		byContainer[use.Container] = append(byContainer[use.Container], use)
	}
	next := make(History, len(h))
	maps.Copy(next, h)
	maps.DeleteFunc(next, func(name string, _ containerHistory) bool {
		return !slices.ContainsFunc(replicas, func(r scaler.Replica) bool { _, has := r.Requests[name]; return has })
	})
	for name, uses := range byContainer {
		next[name] = containerHistory{h[name].CPU.with(uses, span), h[name].Memory.with(uses, span), now}
	}
	return next
}

func (c cpuHistory) with(uses []usage.Use, span time.Duration) cpuHistory {
	if !slices.ContainsFunc(uses, func(use usage.Use) bool { return use.CPU != nil }) {
		return c
	}
	c.histogram = c.decayed(math.Exp2(-span.Seconds() / halfLife.Seconds()))
	c.Seconds += span.Seconds()
	for _, use := range uses {
		if use.CPU == nil {
			continue
		}
		c.add(float64(*use.CPU)*cmp.Or(use.CoreMHz, 1000)/1000, weight(span.Seconds()))
		c.Samples++
		// A node's speed is only a guess until something on it has used CPU.
		if *use.CPU > 0 || c.CoreMHz == 0 {
			c.CoreMHz = use.CoreMHz
		}
	}
	return c
}

func (m memoryHistory) with(uses []usage.Use, span time.Duration) memoryHistory {
	before := m.coverage
	var peak int64
	for _, use := range uses {
		if use.Memory != nil {
			peak = max(peak, int64(*use.Memory/1000))
			m.Samples++
		}
	}
	if m.coverage == before {
		return m
	}
	m.Seconds += span.Seconds()
	m.Peaks = slices.Clone(m.Peaks)
	if len(m.Peaks) == 0 || int(m.Seconds/day.Seconds()) > int(before.Seconds/day.Seconds()) {
		m.Peaks = append(m.Peaks[max(len(m.Peaks)+1-peakDays, 0):], 0)
	}
	m.Peaks[len(m.Peaks)-1] = max(m.Peaks[len(m.Peaks)-1], peak)
	return m
}
