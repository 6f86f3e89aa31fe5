package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/workload"
)

const (
	// A lease is renewed several times in its life, so that one lost call stops no write.
	renewPause   = 2 * time.Second
	renewTimeout = 3 * time.Second
	// acquireTimeout covers a lease that waits for its holder to let go.
	acquireTimeout = 20 * time.Second
	acquirePause   = 250 * time.Millisecond
	retryPause     = time.Second
	loadTimeout    = time.Minute
	// With these two, a standby takes over within 3 s of a clean stop.
	flushTimeout   = 1500 * time.Millisecond
	releaseTimeout = time.Second
	// With no standby waiting, there is time to store the usage of thousands of policies.
	loneFlushTimeout = 5 * time.Second
	// damageNotice is how long a damaged store stays among the problems.
	damageNotice = time.Hour
)

// term is a time in which this agent runs the policies. Without a lease, it has one for its whole life.
type term struct {
	setup     Setup
	life      context.Context
	owners    *owners
	keeper    *keeper
	holds     *holds
	listeners []queuedListener
	workers   sync.WaitGroup
	pace      pace
	// damaged is when records were last found to be lost, and zero if they never were.
	damaged time.Time
	renewed atomic.Pointer[moment]
}

// moment is by both clocks: elapsed time stands still while a machine is suspended, and the time of day can be set back.
type moment struct{ elapsed, wall time.Time }

func (t *term) now() *moment { return &moment{time.Now(), t.setup.WallClock().Round(0)} }

// checkLease fails unless it is certain that no other agent leads.
func (t *term) checkLease() error {
	if t.setup.Lease == nil {
		return nil
	}
	renewed, now := t.renewed.Load(), t.now()
	if max(now.elapsed.Sub(renewed.elapsed), now.wall.Sub(renewed.wall)) >= state.LeaseLife {
		return fmt.Errorf("this agent's lease was not renewed within %s, so another may lead by now", state.LeaseLife)
	}
	return nil
}

// save checks the lease afterwards too: the next leader may have loaded the records before these arrived.
func (t *term) save(ctx context.Context, records map[manifest.Key]*state.Record) error {
	if err := t.checkLease(); err != nil {
		return err
	}
	if err := t.setup.Store.Save(ctx, records); err != nil {
		return err
	}
	return t.checkLease()
}

// lead serves terms until ctx ends. It tells announce of each, and gives it nil while there is none.
func (a *Agent) lead(ctx context.Context, announce func(*term)) error {
	for {
		t := &term{setup: a.setup, holds: &a.holds, listeners: a.listeners, owners: &owners{byTarget: map[workload.ID]*worker{}}}
		if acquired, err := a.acquire(ctx, t, announce); !acquired {
			return err
		}
		if err := a.serve(ctx, t, announce); err != nil || ctx.Err() != nil {
			return err
		}
	}
}

// acquire waits for the lease, until ctx ends. It fails only if the backend has no leases.
func (a *Agent) acquire(ctx context.Context, t *term, announce func(*term)) (bool, error) {
	if a.setup.Lease == nil {
		return true, nil
	}
	standBy := sync.OnceFunc(func() {
		a.setup.Log.Info("standing by")
		announce(nil)
	})
	for {
		t.renewed.Store(t.now())
		err := within(ctx, acquireTimeout, a.setup.Lease.Acquire)
		pause := retryPause
		switch {
		case err == nil:
			a.troubles.set(status.FailedLease, leaseSubject, nil)
			return true, nil
		case ctx.Err() != nil:
			return false, nil //nolint:nilerr // the error is our own stopping
		case errors.Is(err, errors.ErrUnsupported):
			return false, err
		case errors.Is(err, state.ErrTaken):
			pause, err = acquirePause, nil
		}
		a.troubles.set(status.FailedLease, leaseSubject, err)
		standBy()
		sleep(ctx, pause)
	}
}

// serve runs one term. The lease outlasts ctx until each write has ended and all is stored.
func (a *Agent) serve(ctx context.Context, t *term, announce func(*term)) error {
	var end context.CancelFunc
	t.life, end = context.WithCancel(ctx)
	defer end()
	// These are a leader's troubles, which a standby would have no way to clear.
	defer a.troubles.set(status.FailedStore, "", nil)
	defer a.troubles.set(status.DamagedState, "", nil)
	if a.setup.Lease != nil {
		defer a.release(ctx)
		defer inBackground(ctx, func(ctx context.Context) { a.renew(ctx, t, end) })()
	}

	stored, err := a.load(t.life)
	if err != nil || t.life.Err() != nil {
		return err
	}
	t.damaged = t.whenDamaged(stored)
	if stored.Damage != "" {
		a.troubles.set(status.DamagedState, a.setup.Store.Name(), describeDamage(stored))
		defer time.AfterFunc(damageNotice, func() { a.troubles.set(status.DamagedState, "", nil) }).Stop()
	}
	t.keeper = newKeeper(t, stored, func(err error) { a.troubles.set(status.FailedStore, a.setup.Store.Name(), err) })
	stopKeeper := inBackground(ctx, t.keeper.run)
	if a.setup.Lease != nil {
		a.setup.Log.Info("leading", "records", len(stored.Records))
	}

	a.remindFeeds(stored.Records)
	t.pace.epoch = time.Now()
	announce(t)
	<-t.life.Done()
	announce(nil)
	t.workers.Wait()
	stopKeeper()
	if t.checkLease() == nil {
		patience := flushTimeout
		if a.setup.Lease == nil {
			patience = loneFlushTimeout
		}
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		t.keeper.flush(flushing)
	}
	return nil
}

// remindFeeds lets a feed notice that the agent has lost the right to see a workload while it was not running.
func (a *Agent) remindFeeds(records []state.Record) {
	var known []workload.ID
	for _, record := range records {
		known = append(known, workload.ID(record.Target))
	}
	for _, feed := range a.setup.Feeds {
		if reminded, ok := feed.(workload.RemindedFeed); ok {
			reminded.Remind(known)
		}
	}
}

// load tries until it has the records, or ctx ends: a leader without them would repeat steps and ignore pauses.
func (a *Agent) load(ctx context.Context) (stored state.Stored, err error) {
	for ctx.Err() == nil {
		err := within(ctx, loadTimeout, func(ctx context.Context) (err error) {
			stored, err = a.setup.Store.Load(ctx)
			return err
		})
		if errors.Is(err, state.ErrNewer) {
			return stored, fmt.Errorf("%s: %w", a.setup.Store.Name(), err)
		}
		if ctx.Err() == nil {
			a.troubles.set(status.FailedStore, a.setup.Store.Name(), err)
		}
		if err == nil {
			break
		}
		sleep(ctx, retryPause)
	}
	return stored, nil
}

// renew ends the term only once the lease is known to be lost. After an outage it is often still ours,
// and going on at once beats waiting for it to expire.
func (a *Agent) renew(ctx context.Context, t *term, end func()) {
	for ctx.Err() == nil {
		asked, pause := t.now(), renewPause
		switch err := within(ctx, renewTimeout, a.setup.Lease.Renew); {
		case ctx.Err() != nil:
		case errors.Is(err, state.ErrTaken):
			a.setup.Log.Warn("lost the lease", "reason", status.FailedLease)
			t.renewed.Store(&moment{})
			end()
			return
		case err != nil:
			a.troubles.set(status.FailedLease, leaseSubject, err)
			pause = acquirePause
		default:
			t.renewed.Store(asked)
			a.troubles.set(status.FailedLease, leaseSubject, nil)
		}
		sleep(ctx, pause)
	}
}

func (a *Agent) release(ctx context.Context) {
	if err := within(context.WithoutCancel(ctx), releaseTimeout, a.setup.Lease.Release); err != nil && !errors.Is(err, state.ErrTaken) {
		a.setup.Log.Warn("cannot release the lease, so a standby must wait for it to expire", "reason", status.FailedLease, "detail", err)
	}
}
