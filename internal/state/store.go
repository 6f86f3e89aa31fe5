package state

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"hpad/internal/policy/manifest"
)

// Store holds the records. Its methods are called one at a time.
type Store interface {
	// Name names the store in messages.
	Name() string
	Load(ctx context.Context) (Stored, error)
	// Save stores each record, and deletes the key of a nil one. After an error, any of the changes may have been made.
	Save(ctx context.Context, records map[manifest.Key]*Record) error
}

// Stored is what a store holds.
type Stored struct {
	Records []Record
	// Elsewhere has the records that this user's other agents left, in case this agent now scales one of their targets.
	// They are never saved unchanged.
	Elsewhere []Record
	// Damage says what could not be read, and where it was set aside.
	Damage string
	// PausesLost is set beside Damage if a pause or a resume may be among what could not be read.
	PausesLost bool
	// LastDamage is when damage was last found, at this start or an earlier one, where the store keeps track of that.
	LastDamage time.Time
}

// Removable is a store that someone can remove or replace under a running agent.
type Removable interface {
	// Lost reports whether the saved records are no longer where the next start will look. It reports each loss once.
	// The next Save then starts an empty store, so the caller must save every record again.
	Lost() bool
}

// ErrNewer means that a later release wrote the store. It must be left as it is.
var ErrNewer = errors.New("a newer release of hpad wrote it")

// CheckVersion returns an error for a stored version that this release cannot read.
func CheckVersion(text string) error {
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return fmt.Errorf("its version is %.20q", text)
	case version > Version:
		return fmt.Errorf("%w, in format %d, and this one reads up to format %d: upgrade hpad, or move the state away to start afresh", ErrNewer, version, Version)
	}
	return nil
}

// Nowhere is a store that keeps nothing, for an agent that forgets its state when it stops.
type Nowhere struct{}

// Name implements [Store].
func (Nowhere) Name() string { return "memory" }

// Load implements [Store].
func (Nowhere) Load(context.Context) (Stored, error) { return Stored{}, nil }

// Save implements [Store].
func (Nowhere) Save(context.Context, map[manifest.Key]*Record) error { return nil }

// Lease is the right to scale, which one of several agents has at a time. Its methods are called one at a time.
type Lease interface {
	// Acquire takes the lease. If another agent has it, it returns ErrTaken, perhaps after waiting a while for that to change.
	// It returns errors.ErrUnsupported if the backend has no leases.
	Acquire(ctx context.Context) error
	// Renew returns ErrTaken if the lease is no longer ours. After any other error, it may still be.
	Renew(ctx context.Context) error
	Release(ctx context.Context) error
}

// LeaseTTL is how long no other agent can acquire a lease, counted from when its holder asked to acquire or renew it.
const LeaseTTL = 10 * time.Second

// ErrTaken means that the lease is not ours.
var ErrTaken = errors.New("the lease is not this agent's")
