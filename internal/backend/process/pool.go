package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"hpad/internal/driver"
	"hpad/internal/metric/usage"
	"hpad/targets"
)

const (
	firstRestartDelay = 500 * time.Millisecond
	lastRestartDelay  = 30 * time.Second
	// A process that has run this long is no longer crashing.
	stableAfter = 30 * time.Second
)

// Unsized is the version of a pool until its first Resize.
const Unsized = 0

// Pool is the copies of one command.
type Pool struct {
	Name    string
	Config  Config
	backend *Backend

	mu      sync.Mutex
	version int
	slots   []*slot
}

// Copy is one copy of the command at one moment.
type Copy struct {
	Index, Port int
	// Group is the ID of its process group, and 0 while it waits to be started.
	Group    int
	Started  time.Time
	Stopping bool
	// Failure says how it last ended, until it has run stably again.
	Failure string
}

// usefulness ranks a copy in a crash loop below the others, even while it is up.
func (c Copy) usefulness() int {
	switch {
	case c.Group == 0:
		return 0
	case c.Failure != "":
		return 1
	}
	return 2
}

// slot keeps one copy running. Its Copy is guarded by the pool's lock.
type slot struct {
	Copy
	stop context.CancelFunc
}

// ReplicaID names the copy with an index.
func (p *Pool) ReplicaID(index int) string { return fmt.Sprintf("%s-%d", p.Name, index) }

// Copies returns the copies by index, and the version that Resize takes.
func (p *Pool) Copies() (copies []Copy, version int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.slots {
		if s.Group != 0 && time.Since(s.Started) > stableAfter {
			s.Failure = ""
		}
		copies = append(copies, s.Copy)
	}
	slices.SortFunc(copies, func(a, b Copy) int { return a.Index - b.Index })
	return copies, p.version
}

// Resize starts or stops copies, in the background, if the pool is still at version.
func (p *Pool) Resize(count, version int, activity map[string]usage.Activity, listener driver.Reporter) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if version != p.version {
		return fmt.Errorf("process %q: %w", p.Name, targets.ErrConflict)
	}
	p.version++

	kept := slices.DeleteFunc(slices.Clone(p.slots), func(s *slot) bool { return s.Stopping })
	// The least useful go first, then the idlest, and of equals the highest indexes.
	slices.SortFunc(kept, func(a, b *slot) int {
		return cmp.Or(b.usefulness()-a.usefulness(), activity[p.ReplicaID(b.Index)].Compare(activity[p.ReplicaID(a.Index)]), a.Index-b.Index)
	})
	for _, s := range kept[min(count, len(kept)):] {
		s.Stopping = true
		s.stop()
	}
	for range count - len(kept) {
		ctx, stop := context.WithCancel(p.backend.life)
		s := &slot{Copy{Index: p.freeIndex()}, stop}
		p.slots = append(p.slots, s)
		p.backend.running.Go(func() { p.supervise(ctx, s, listener) })
	}
	return nil
}

// freeIndex skips the indexes of copies that are still stopping, so that no two ever share one.
func (p *Pool) freeIndex() int {
	index := 0
	for slices.ContainsFunc(p.slots, func(s *slot) bool { return s.Index == index }) {
		index++
	}
	return index
}

func (p *Pool) supervise(ctx context.Context, s *slot, listener driver.Reporter) {
	defer p.update(func() {
		p.backend.releasePort(s.Port)
		p.slots = slices.DeleteFunc(p.slots, func(other *slot) bool { return other == s })
	})
	claim := p.claimIndex(ctx, s.Index)
	defer releaseIndex(claim)
	delays := &backoff.ExponentialBackOff{InitialInterval: firstRestartDelay, Multiplier: 2, MaxInterval: lastRestartDelay}
	for ctx.Err() == nil {
		began := time.Now()
		err := p.runOnce(ctx, s, claim, listener)
		p.update(func() { s.Group, s.Failure = 0, err.Error() })
		if time.Since(began) > stableAfter {
			delays.Reset()
		}
		select {
		case <-ctx.Done():
		case <-time.After(delays.NextBackOff()):
		}
	}
}

// runOnce runs the command until it exits or ctx ends, and returns which it was.
func (p *Pool) runOnce(ctx context.Context, s *slot, claim *os.File, listener driver.Reporter) error {
	port, err := p.backend.takePort(s.Port)
	p.update(func() { s.Port = port })
	if err != nil {
		return err
	}
	group, err := startGroup(&p.Config, s.Index, port, p.backend.output, claim)
	if err != nil {
		return err
	}
	p.update(func() {
		s.Group = group.id()
		s.Started = time.Now().Round(0)
	})

	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-group.exited:
		err = fmt.Errorf("ended with %s", group.command.ProcessState)
	}
	if forced := group.end(); forced {
		listener.Warn(driver.ForcedKill, fmt.Sprintf("%s was killed, because it still ran %s after %s; handle the signal, or raise stop_timeout",
			p.ReplicaID(s.Index), p.Config.StopTimeout, p.Config.StopSignal))
	}
	return err
}

func (p *Pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}
