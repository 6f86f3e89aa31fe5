package nomad

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/state"
)

const (
	// Nomad frees a lock twice its TTL after the last renewal, plus this delay: 25 s in all.
	lockDelay = 5 * time.Second
	// A standby learns of a release at once. It also tries for the lock at this interval, which costs Nomad one write.
	lockWait = 10 * time.Second

	addressItem = "address"
	keyItem     = "key"
)

// Lock is a [state.Lease] on a variable, which also tells where its holder's API is.
type Lock struct {
	// address is this agent's URL.
	address string
	// key is this agent's secret. A standby that sends it shows that it can read the lock.
	key string

	store *Store
	// id is set while the lock may be ours. Nomad does not say who holds a lock, except to its holder.
	id                string
	holder, holderKey atomic.Pointer[string]
	// refusedAt is the variable's index before the last try, if that was refused.
	refusedAt uint64
}

// Lock returns the lock that guards the store.
func (s *Store) Lock() *Lock { return &Lock{store: s, key: rand.Text()} }

// Advertise sets the URL at which the other agents reach this one. It comes before the first Acquire.
func (l *Lock) Advertise(address string) { l.address = address }

// Holder returns the address of the agent that last had the lock, or "".
func (l *Lock) Holder() string { return value(l.holder.Load()) }

// HolderKey returns the secret that the lock's last holder put in it, or "".
func (l *Lock) HolderKey() string { return value(l.holderKey.Load()) }

// Acquire implements [state.Lease].
func (l *Lock) Acquire(ctx context.Context) error {
	// An earlier try may have acquired the lock although its reply was lost.
	if l.id != "" {
		if err := l.Renew(ctx); !errors.Is(err, state.ErrTaken) {
			return err
		}
	}
	// The first refusal comes at once, so that the agent knows its role. Later tries wait for a change.
	if l.refusedAt != 0 {
		// A standby fetches the records in advance, so that a takeover needs only the changed ones. Load reports any failure.
		_ = l.store.fetch(ctx)
	}
	// The index is read before the try, so that a release just after the try still ends the next wait.
	index, err := l.read(ctx, l.refusedAt)
	l.refusedAt = 0
	if err != nil {
		return err
	}
	err = l.try(ctx)
	if errors.Is(err, state.ErrTaken) {
		l.refusedAt = max(index, 1)
	}
	return err
}

// read waits until the variable has changed since the given index, or for lockWait, and then records the holder.
func (l *Lock) read(ctx context.Context, after uint64) (index uint64, err error) {
	options := l.store.query(ctx)
	options.WaitIndex = after
	options.WaitTime = lockWait
	variable, _, err := l.store.locks.Peek(l.store.lockPath(), options)
	if variable != nil {
		l.holder.Store(new(variable.Items[addressItem]))
		l.holderKey.Store(new(variable.Items[keyItem]))
	}
	return value(variable).ModifyIndex, l.store.explainForbidden(err, "read")
}

func (l *Lock) try(ctx context.Context) error {
	l.id = rand.Text()
	wanted := l.variable()
	wanted.Items = api.VariableItems{addressItem: l.address, keyItem: l.key}
	held, _, err := l.store.locks.AcquireLock(wanted, l.store.write(ctx))
	// An older Nomad takes the request for a plain write, and so would let every agent lead.
	if err == nil && held.LockID() != l.id {
		return fmt.Errorf("--ha needs variable locks, which came with Nomad 1.7: %w", errors.ErrUnsupported)
	}
	if err == nil {
		l.holderKey.Store(&l.key)
	}
	return l.leaseError(err)
}

// Renew implements [state.Lease].
func (l *Lock) Renew(ctx context.Context) error {
	_, _, err := l.store.locks.RenewLock(l.variable(), l.store.write(ctx))
	if err == nil {
		l.holderKey.Store(&l.key)
	}
	return l.leaseError(err)
}

// Release implements [state.Lease].
func (l *Lock) Release(ctx context.Context) error {
	if l.id == "" {
		return state.ErrTaken
	}
	_, _, err := l.store.locks.ReleaseLock(l.variable(), l.store.write(ctx))
	return l.leaseError(err)
}

func (l *Lock) variable() *api.Variable {
	return &api.Variable{
		Namespace: l.store.namespace, Path: l.store.lockPath(),
		Lock: &api.VariableLock{ID: l.id, TTL: state.LeaseTTL.String(), LockDelay: lockDelay.String()},
	}
}

func (l *Lock) leaseError(err error) error {
	if status := statusOf(err); status == http.StatusConflict || status == http.StatusNotFound {
		l.id = ""
		return state.ErrTaken
	}
	return l.store.explainForbidden(err, "write")
}
