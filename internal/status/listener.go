package status

import (
	"time"

	"hpad/scaler"
)

// Listener hears of every finished sync and new event, as traces and telemetry do.
//
// The agent calls each listener from a goroutine of its own, one call at a time, and never waits for it.
// A listener that falls too far behind misses some calls.
type Listener interface {
	// Action is one capitalized verb for what the listener does, such as Record. Its errors get the reason FailedRecord.
	Action() string
	// Synced may fail, which becomes a warning on the policy and changes nothing else.
	Synced(SyncResult) error
	// Happened hears of an event once, and not of its repeats.
	Happened(Event)
}

// SyncResult is one sync of one policy, also one that could not observe its target.
type SyncResult struct {
	// Number counts the policy's syncs from 1, since this agent last took the policy on.
	Number uint64
	// Snapshot has every condition and note that is still open, so a listener that missed a result loses none of them.
	Snapshot *Snapshot
	// Attempts is empty if the target could not be observed. It has more than one if a write met a conflict.
	Attempts []Attempt
	Failures []Failure
	// Lateness is how long after its time the sync began.
	Lateness, Duration time.Duration
}

// Attempt is one decision, with all that went into it and what came of it.
type Attempt struct {
	// History is what the attempt started from.
	History scaler.History
	// Continues is set if this listener has taken the attempt before, and the policy and the target are still the same.
	Continues bool

	Observation scaler.Observation
	Decision    scaler.Decision
	Outcome     scaler.Outcome
}

// Failure is a call to a backend that failed. Its Operation is observe, read or scale.
type Failure struct{ Backend, Operation string }
