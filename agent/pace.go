package agent

import (
	"hash/fnv"
	"sync/atomic"
	"time"

	"hpad/internal/manifest"
)

const (
	// Up to this many policies start at once, and each keeps its own time. More would be a load on the backends, all in one moment.
	fewPolicies = 32
	// startGap lets 500 policies a second fetch what they need for a first sync.
	startGap = 2 * time.Millisecond
	// slots is how many moments of a period the syncs are shared among. Waking for each on its own would cost more CPU.
	slots = 50
)

// pace spreads a term's syncs over time.
type pace struct {
	epoch    time.Time
	policies atomic.Int64
	// lastStart belongs to the roster's goroutine.
	lastStart time.Time
}

// start returns when a new worker is to have its first sync. Those times keep the order of the calls.
func (p *pace) start() time.Time {
	now := time.Now()
	if rested := now.Add(-fewPolicies * startGap); p.lastStart.Before(rested) {
		p.lastStart = rested
	}
	if p.lastStart = p.lastStart.Add(startGap); p.lastStart.After(now) {
		return p.lastStart
	}
	return now
}

// next returns the first tick after now. A sync that overran skips those that it missed.
func (p *pace) next(tick time.Time, period time.Duration, slot int) time.Time {
	now := time.Now()
	if tick.After(now) {
		return tick
	}
	if p.policies.Load() > fewPolicies {
		tick = p.epoch.Add(period*time.Duration(slot)/slots - period)
	}
	return tick.Add(now.Sub(tick).Truncate(period) + period)
}

// slotOf is the same for policies that have the same query, so that they can share its answer.
func slotOf(hpa manifest.HPA) int {
	identity := hpa.Key().String()
	for _, metric := range hpa.Spec.Metrics {
		if custom := metric.Custom(); custom != nil && custom.Metric.Query != "" {
			identity = custom.Metric.Query
			break
		}
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(identity)) // never fails
	return int(hash.Sum32() % slots)
}
