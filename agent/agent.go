// Package agent runs the syncs: observe the target, read the metrics, decide, write, record.
//
// It does no I/O itself. One goroutine owns each policy's state, and publishes it as immutable
// snapshots. No lock spans a call to a driver, and every such call has a deadline.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/workload"
)

// Agent runs a set of policies.
type Agent struct {
	workers []*worker
}

// New returns an agent for the policies. Of two for one target, the earlier runs.
func New(hpas []manifest.HPA, setup workload.Setup) *Agent {
	a, owners := &Agent{}, &owners{byTarget: map[workload.ID]manifest.Key{}}
	var previous *worker
	for _, hpa := range hpas {
		previous = newWorker(hpa, setup, owners, previous)
		a.workers = append(a.workers, previous)
	}
	return a
}

// Run syncs until ctx ends. A write that is under way then is finished, and no other is begun.
func (a *Agent) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, w := range a.workers {
		running.Go(func() { w.run(ctx) })
	}
	<-ctx.Done()
	running.Wait()
}

// Snapshots returns each policy as its last sync left it.
func (a *Agent) Snapshots() []*status.Snapshot {
	snapshots := make([]*status.Snapshot, len(a.workers))
	for i, w := range a.workers {
		snapshots[i] = w.snapshot.Load()
	}
	return snapshots
}

// Healthy fails when syncs have stopped happening. A backend's outage is not that: a restart would not help.
func (a *Agent) Healthy() error {
	var stalled []error
	for _, w := range a.workers {
		if late := time.Since(*w.finishBy.Load()); late > 0 {
			stalled = append(stalled, fmt.Errorf("the sync of %s is %s past every deadline", w.hpa.Key(), late.Round(time.Second)))
		}
	}
	return errors.Join(stalled...)
}

// Ready fails until each policy has had a sync, whatever came of it.
func (a *Agent) Ready() error {
	for _, snapshot := range a.Snapshots() {
		if snapshot.LastSync.IsZero() {
			return fmt.Errorf("%s has not had its first sync", snapshot.HPA.Key())
		}
	}
	return nil
}
