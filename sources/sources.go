// Package sources is the contract between the agent and whatever measures a workload.
// Each folder below it is one source.
package sources

import (
	"context"
	"errors"
	"time"

	"hpad/scaler"
)

// Source reads one metric, or several of one workload, which may be read at the same time.
//
// A source never reports missing data as a value. It leaves out of the reading what it could not measure,
// and returns an error that says why if it measured nothing.
type Source interface {
	Read(ctx context.Context, request Request) (scaler.Reading, error)
}

// Request asks for a metric's value now.
type Request struct {
	Metric scaler.Metric
	// Replicas are those that the target just reported.
	Replicas []scaler.Replica
	// Period is how soon the metric will be read again.
	Period time.Duration
	// Window is the time to average a rate over.
	Window time.Duration
}

// ErrWarmingUp means that nothing is wrong, and that a later read should have data.
var ErrWarmingUp = errors.New("waiting for the first samples")

// ErrEmpty means that the source answered in full, and had nothing that matched. A policy may take that as zero.
var ErrEmpty = errors.New("the result is empty")
