package workload

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/sizing"
	"hpad/internal/state"
	"hpad/internal/trace"
)

// Setup is all that the agent is given.
type Setup struct {
	Drivers Drivers
	// Files has the policies that beat those of the other Feeds.
	Files Feed
	Feeds []Feed
	Store state.Store
	// SaveDelay is how long a change may wait to be stored, unless it is a pause or a write.
	SaveDelay time.Duration
	// Lease is nil for an agent that has no standby.
	Lease state.Lease
	Meter Meter
	Log   hclog.Logger
	// CheckLog fails while the log's lines cannot be written, which the log itself cannot say. It may be nil.
	CheckLog func() error
	// WallClock tells the time of day, which can be set. Elapsed time comes from the runtime.
	WallClock func() time.Time
	// Record is nil unless syncs are recorded. Like the log, it must not block.
	Record func(trace.Sync) error
	// Declared is asked only when someone wants a recommendation. It may be nil.
	Declared func(context.Context, ID) (sizing.Declared, error)

	SyncPeriod time.Duration
	// CPUWindow is nil to follow each policy's sync period.
	CPUWindow *time.Duration
	DryRun    bool
	// SampleUsage has CPU and memory measured for the policies that have no such metric too.
	SampleUsage bool
}

// Meter counts what happens in syncs. It is safe for concurrent use.
type Meter interface {
	Synced(lateness, duration time.Duration)
	// Failed counts an error of observe, read or scale.
	Failed(backend, operation string)
}
