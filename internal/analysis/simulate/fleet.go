package simulate

import (
	"time"

	"hpad/scaler"
)

// fleet is the replicas, oldest first. So the ready ones come first, and a scale-down takes the newest.
type fleet struct {
	replicas []scaler.Replica
	ready    int
	requests map[string]scaler.Resources
	// measured is how many replicas served at the last scrape.
	measured int
}

func (f *fleet) resize(count int, readyAt time.Time) {
	f.replicas = f.replicas[:min(count, len(f.replicas))]
	f.ready = min(count, f.ready)
	f.measured = min(count, f.measured)
	for len(f.replicas) < count {
		f.replicas = append(f.replicas, scaler.Replica{State: scaler.Pending, Started: readyAt, ReadyChanged: readyAt, Requests: f.requests})
	}
}

// start marks the replicas whose startup has ended as ready.
func (f *fleet) start(now time.Time) {
	for at, starting := f.nextReady(); starting && !at.After(now); at, starting = f.nextReady() {
		f.replicas[f.ready].State = scaler.Running
		f.replicas[f.ready].Ready = true
		f.ready++
	}
}

func (f *fleet) nextReady() (at time.Time, starting bool) {
	if f.ready == len(f.replicas) {
		return at, false
	}
	return f.replicas[f.ready].ReadyChanged, true
}

// measuredID is the ID of every replica that has a sample. They all have the same value, so one sample does for all.
const measuredID = "measured"

// markMeasured gives the replicas that serve a sample.
func (f *fleet) markMeasured() {
	for ; f.measured < f.ready; f.measured++ {
		f.replicas[f.measured].ID = measuredID
	}
}
