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
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/tree"
	"hpad/internal/workload"
	"hpad/targets"
)

// Agent runs the policies that its feeds find.
type Agent struct {
	setup     Setup
	roster    *roster
	troubles  troubles
	holds     holds
	listeners []queuedListener
	view      atomic.Pointer[view]
	// wasReady keeps a policy that is found later from making the agent unready again.
	wasReady atomic.Bool
}

// view is the roster at one moment.
type view struct {
	// term is nil for a standby. Placed is set once it is known whether this agent is one.
	term    *term
	placed  bool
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
func New(setup Setup) *Agent {
	a := &Agent{setup: setup, roster: newRoster(setup), troubles: troubles{journal: newJournal(setup.Log, nil), byReason: map[string]status.Problem{}}}
	a.holds.byID = map[string]hold{}
	for _, listener := range setup.Listeners {
		a.listeners = append(a.listeners, newQueuedListener(listener))
	}
	a.view.Store(a.roster.view())
	return a
}

// Run syncs until ctx ends. A write that is under way then is finished, and no other is begun.
// It fails only for a store that it must not touch, or a backend that has no leases.
func (a *Agent) Run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	// The roster is changed by one goroutine, which outlasts all that send to it.
	changes := make(chan func())
	change := func(apply func()) {
		done := make(chan struct{})
		changes <- func() { apply(); a.view.Store(a.roster.view()); close(done) }
		<-done
	}
	defer close(changes)
	go func() {
		for apply := range changes {
			apply()
		}
	}()

	// The files go first, since their policies win.
	filesHeard := make(chan struct{})
	markHeard := sync.OnceFunc(func() { close(filesHeard) })
	for _, f := range a.roster.feeds {
		running.Go(func() error {
			if f.embedded {
				<-filesHeard
			}
			defer markHeard()
			f.Run(ctx, func(listing workload.Listing) {
				if ctx.Err() == nil { // or the listing may be of our own stopping
					change(func() { a.roster.apply(f, listing) })
					markHeard()
				}
			})
			return nil
		})
	}
	running.Go(func() error { return a.lead(ctx, func(t *term) { change(func() { a.roster.enter(t) }) }) })
	err := running.Wait()
	for _, listener := range a.listeners {
		listener.calls.Flush(listenerFlushTimeout)
	}
	return err
}

// Leading reports whether this agent runs the policies. A standby has none to show.
// A leader that cannot renew its lease is none either, since another may have taken over.
func (a *Agent) Leading() bool {
	t := a.view.Load().term
	return t != nil && t.checkLease() == nil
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
	if err := w.overdue(); err != nil {
		snapshot.Notes = append(slices.Clip(snapshot.Notes), targets.Note{Reason: "SyncOverdue", Warning: true, Message: err.Error() + ", so its figures are old: restart the agent"})
	}
	if p := w.term.keeper.custodianOf(w).pause.Load(); p != nil {
		snapshot.Pause = &state.Pause{Replicas: p.Replicas, Until: p.Until}
	}
	return &snapshot
}

// Problems returns what keeps policies from being found, read or remembered.
func (a *Agent) Problems() []status.Problem {
	problems := append(a.troubles.list(), a.view.Load().problems...)
	if a.setup.CheckLog == nil {
		return problems
	}
	if err := a.setup.CheckLog(); err != nil {
		problems = append(problems, status.Problem{Subject: "the log", Reason: status.FailedLog, Message: err.Error()})
	}
	return problems
}

// Healthy fails when syncs have stopped happening. A backend's outage is not that: a restart would not help.
func (a *Agent) Healthy() error {
	var stalled []error
	for _, w := range a.view.Load().workers {
		stalled = append(stalled, w.overdue())
	}
	return errors.Join(stalled...)
}

// Ready fails until each backend has been searched and each policy has had a sync, whatever came of those.
func (a *Agent) Ready() error {
	if a.wasReady.Load() {
		return nil
	}
	v := a.view.Load()
	if !v.placed {
		return errors.New("still loading the state, or finding out which agent leads")
	}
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
