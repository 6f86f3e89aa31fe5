// Package readiness remembers when replicas became ready or unready, which no backend reports.
package readiness

import (
	"time"

	"hpad/scaler"
)

// Tracker follows the replicas of one target. The zero value is ready to use.
type Tracker struct {
	last map[string]scaler.Replica
}

// Stamp sets each replica's ReadyChanged, and forgets the replicas that are gone.
func (t *Tracker) Stamp(replicas []scaler.Replica, now time.Time) {
	next := make(map[string]scaler.Replica, len(replicas))
	for i := range replicas {
		replica := &replicas[i]
		switch last, known := t.last[replica.ID]; {
		case !known || !last.Started.Equal(replica.Started):
			replica.ReadyChanged = replica.Started
		case last.Ready == replica.Ready:
			replica.ReadyChanged = last.ReadyChanged
		default:
			replica.ReadyChanged = now.Round(0)
		}
		next[replica.ID] = *replica
	}
	t.last = next
}

// WasReady is the answer for a replica whose checks cannot be reached. One never seen is taken as
// ready: an unready replica is left out of the count, which could shrink the service on no evidence.
func (t *Tracker) WasReady(id string) bool {
	last, known := t.last[id]
	return !known || last.Ready
}
