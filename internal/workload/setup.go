package workload

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/trace"
)

// Setup is all that the agent is given besides its policies.
type Setup struct {
	Drivers Drivers
	Feeds   []Feed
	Log     hclog.Logger
	// WallClock tells the time of day, which can be set. Elapsed time comes from the runtime.
	WallClock func() time.Time
	// Record is nil unless syncs are recorded.
	Record func(trace.Sync) error

	SyncPeriod time.Duration
	// CPUWindow is nil to follow each policy's sync period.
	CPUWindow *time.Duration
	DryRun    bool
}
