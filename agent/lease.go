package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"hpad/internal/state"
	"hpad/internal/status"
)

const (
	// A lease is renewed several times in its life, so that one lost call stops no write.
	renewPause   = 2 * time.Second
	renewTimeout = 3 * time.Second
	// acquireTimeout covers a lease that waits for its holder to let go.
	acquireTimeout = 20 * time.Second
	acquirePause   = 250 * time.Millisecond
	releaseTimeout = time.Second
)

// timestamp has one moment by both clocks, since neither is enough. Elapsed time stands still
// while a machine is suspended, and the time of day can be set back.
type timestamp struct{ elapsed, wall time.Time }

func (s *leaderSession) now() *timestamp { return &timestamp{time.Now(), s.setup.WallClock().Round(0)} }

// checkLease fails unless it is certain that no other agent leads.
func (s *leaderSession) checkLease() error {
	if s.setup.Lease == nil {
		return nil
	}
	renewed := s.renewed.Load()
	now := s.now()
	if max(now.elapsed.Sub(renewed.elapsed), now.wall.Sub(renewed.wall)) >= state.LeaseTTL {
		return fmt.Errorf("this agent's lease was not renewed within %s, so another may lead by now", state.LeaseTTL)
	}
	return nil
}

// acquire waits for the lease, until ctx ends. It fails only if the backend has no leases.
func (a *Agent) acquire(ctx context.Context, s *leaderSession, setSession func(*leaderSession)) (bool, error) {
	if a.setup.Lease == nil {
		return true, nil
	}
	standBy := sync.OnceFunc(func() {
		a.setup.Log.Info("standing by")
		setSession(nil)
	})
	for {
		s.renewed.Store(s.now())
		err := withTimeout(ctx, acquireTimeout, a.setup.Lease.Acquire)
		pause := retryPause
		switch {
		case err == nil:
			a.problems.set(status.FailedLease, leaseSubject, nil)
			return true, nil
		case ctx.Err() != nil:
			return false, nil //nolint:nilerr // the error is our own stopping
		case errors.Is(err, errors.ErrUnsupported):
			return false, err
		case errors.Is(err, state.ErrTaken):
			// Another agent leads, which is no problem.
			pause = acquirePause
			err = nil
		}
		a.problems.set(status.FailedLease, leaseSubject, err)
		standBy()
		sleep(ctx, pause)
	}
}

// renew keeps the lease, and ends the session only once the lease is known to be lost.
// After an outage it is often still this agent's, and going on at once beats waiting for it to expire.
func (a *Agent) renew(ctx context.Context, s *leaderSession, end func()) {
	for ctx.Err() == nil {
		asked := s.now()
		pause := renewPause
		switch err := withTimeout(ctx, renewTimeout, a.setup.Lease.Renew); {
		case ctx.Err() != nil:
		case errors.Is(err, state.ErrTaken):
			a.setup.Log.Warn("lost the lease", "reason", status.FailedLease)
			s.renewed.Store(&timestamp{})
			end()
			return
		case err != nil:
			a.problems.set(status.FailedLease, leaseSubject, err)
			pause = acquirePause
		default:
			s.renewed.Store(asked)
			a.problems.set(status.FailedLease, leaseSubject, nil)
		}
		sleep(ctx, pause)
	}
}

func (a *Agent) release(ctx context.Context) {
	if err := withTimeout(context.WithoutCancel(ctx), releaseTimeout, a.setup.Lease.Release); err != nil && !errors.Is(err, state.ErrTaken) {
		a.setup.Log.Warn("cannot release the lease, so a standby must wait for it to expire", "reason", status.FailedLease, "detail", err)
	}
}
