// Package agent runs the syncs: observe the target, read the metrics, decide, write, record.
//
// It does no I/O itself. One goroutine owns each policy's state, and publishes it as immutable
// snapshots. No lock spans a call to a driver, and every such call has a deadline.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/tree"
	"hpad/internal/workload"
	"hpad/targets"
)

// Agent runs the policies that its feeds find.
type Agent struct {
	roster *roster
	view   atomic.Pointer[view]
	// wasReady keeps a policy that is found later from making the agent unready again.
	wasReady atomic.Bool
}

// view is the roster at one moment.
type view struct {
	workers []*worker
	byKey   map[manifest.Key]*worker
	// origins are here because a policy that only moves is not handed to its worker again.
	origins map[*worker]tree.Pos
	// stale has the mistakes in the edit of each policy that runs on as it last was.
	stale    map[*worker]targets.Note
	problems []status.Problem
	// awaited are the feeds that have yet to publish.
	awaited []string
}

// New returns an agent that has yet to run. Of two policies in files for one target, the earlier wins.
func New(setup workload.Setup) *Agent {
	a := &Agent{roster: newRoster(setup)}
	a.view.Store(a.roster.view())
	return a
}

// Run syncs until ctx ends. A write that is under way then is finished, and no other is begun.
func (a *Agent) Run(ctx context.Context) {
	defer a.roster.running.Wait()
	type update struct {
		feed    *feed
		listing workload.Listing
	}
	updates := make(chan update)
	follow := func(feeds []*feed) {
		for _, f := range feeds {
			a.roster.running.Go(func() {
				f.Run(ctx, func(listing workload.Listing) {
					select {
					case updates <- update{f, listing}:
					case <-ctx.Done():
					}
				})
			})
		}
	}

	// The files go first, since their policies win.
	follow(a.roster.feeds[:1])
	for waiting := a.roster.feeds[1:]; ; waiting = nil {
		select {
		case <-ctx.Done():
			return
		case u := <-updates:
			if ctx.Err() == nil { // or the listing may be of our own stopping
				a.roster.apply(ctx, u.feed, u.listing)
				a.view.Store(a.roster.view())
				follow(waiting)
			}
		}
	}
}

// Snapshots returns each policy as its last sync left it.
func (a *Agent) Snapshots() []*status.Snapshot {
	v := a.view.Load()
	snapshots := make([]*status.Snapshot, len(v.workers))
	for i, w := range v.workers {
		snapshots[i] = v.snapshot(w)
	}
	return snapshots
}

// Snapshot returns one of them.
func (a *Agent) Snapshot(key manifest.Key) (*status.Snapshot, bool) {
	v := a.view.Load()
	if w := v.byKey[key]; w != nil {
		return v.snapshot(w), true
	}
	return nil, false
}

// snapshot adds what must show before the worker's next sync.
func (v *view) snapshot(w *worker) *status.Snapshot {
	snapshot := *w.snapshot.Load()
	snapshot.HPA.Origin = v.origins[w]
	if note, ok := v.stale[w]; ok {
		snapshot.Notes = append(slices.Clip(snapshot.Notes), note)
	}
	if p := w.pause.Load(); p != nil {
		snapshot.Pause = &p.Pause
	}
	return &snapshot
}

// Problems returns what keeps policies from being found or read.
func (a *Agent) Problems() []status.Problem { return a.view.Load().problems }

// Healthy fails when syncs have stopped happening. A backend's outage is not that: a restart would not help.
func (a *Agent) Healthy() error {
	var stalled []error
	for _, w := range a.view.Load().workers {
		if late := time.Since(*w.finishBy.Load()); late > 0 {
			stalled = append(stalled, fmt.Errorf("the sync of %s is %s past every deadline", w.key, late.Round(time.Second)))
		}
	}
	return errors.Join(stalled...)
}

// Ready fails until each backend has been searched and each policy has had a sync, whatever came of those.
func (a *Agent) Ready() error {
	if a.wasReady.Load() {
		return nil
	}
	v := a.view.Load()
	if len(v.awaited) > 0 {
		return fmt.Errorf("still looking for policies in %s", v.awaited[0])
	}
	for _, w := range v.workers {
		if w.snapshot.Load().LastSync.IsZero() {
			return fmt.Errorf("%s has not had its first sync", w.key)
		}
	}
	a.wasReady.Store(true)
	return nil
}
