package agent

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"time"

	"hpad/internal/manifest"
)

const (
	// Up to this many policies start at once, and each keeps its own time. More would be a load on the backends, all in one moment.
	fewPolicies = 32
	// startGap lets 200 policies a second fetch what they need for a first sync.
	startGap = 5 * time.Millisecond
	// Each time that this many more run, their syncs leave less room, and the gap grows by as much again.
	manyPolicies = 3000
)

// pace spreads a term's syncs over time.
type pace struct {
	epoch    time.Time
	policies atomic.Int64
	// lastStart belongs to the roster's goroutine.
	lastStart time.Time
}

// start counts a new worker, and returns when it is to have its first sync. Those times keep the order of the calls.
func (p *pace) start() time.Time {
	now, before := time.Now(), p.policies.Add(1)-1
	if rested := now.Add(-fewPolicies * startGap); p.lastStart.Before(rested) {
		p.lastStart = rested
	}
	if p.lastStart = p.lastStart.Add(startGap * time.Duration(1+before/manyPolicies)); p.lastStart.After(now) {
		return p.lastStart
	}
	return now
}

// next returns the first tick after now.
func (p *pace) next(tick time.Time, period time.Duration, phase float64) time.Time {
	if tick.After(time.Now()) {
		return tick
	}
	// A few sync at each moment, since waking for each on its own would cost twice the CPU.
	if policies := p.policies.Load(); policies > fewPolicies {
		slots := time.Duration(1) << bits.Len64(uint64(policies-1)/fewPolicies)
		tick = p.epoch.Add(period/slots*time.Duration(phase*float64(slots)) - period)
	}
	return firstAfterNow(tick, period)
}

// firstAfterNow skips the times that a slow sync has missed.
func firstAfterNow(past time.Time, period time.Duration) time.Time {
	return past.Add(time.Since(past).Truncate(period) + period)
}

// phaseOf is from 0 to below 1. It is the same for policies that have the same query, so that they can share its answer.
func phaseOf(hpa manifest.HPA) float64 {
	identity := hpa.Key().String()
	for _, metric := range hpa.Spec.Metrics {
		if custom := metric.Custom(); custom != nil && custom.Metric.Query != "" {
			identity = custom.Metric.Query
			break
		}
	}
	hash := sha256.Sum256([]byte(identity))
	return float64(binary.BigEndian.Uint32(hash[:])) / (1 << 32)
}
