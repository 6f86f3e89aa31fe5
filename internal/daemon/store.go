package daemon

import (
	"time"

	"hpad/agent"
	"hpad/internal/driver"
	"hpad/internal/server/api"
	"hpad/internal/state"
	"hpad/internal/state/statefile"
)

// sharedSaveDelay spares a shared store a write for each sync of a busy policy. A takeover starts each window afresh anyway.
const sharedSaveDelay = 30 * time.Second

// store is where an agent keeps its records: in a file, in a backend under a lease or, for a dry run, nowhere.
type store struct {
	file  *statefile.File
	lease driver.SharedLease
}

// openStore gives the setup its store and its lease.
func (d Daemon) openStore(setup *agent.Setup) (s store, err error) {
	switch {
	// A dry run can have the settings of a real agent, and must take neither its records nor its turn.
	case d.Settings.DryRun:
		setup.Store = state.Nowhere{}
	case d.Settings.HA:
		setup.Store, s.lease, err = driver.All[driver.StoreProvider](d.Drivers)[0].OpenStore(d.Settings.HAPath)
		setup.Lease = s.lease
		setup.SaveDelay = sharedSaveDelay
	case d.Settings.StateDir != "":
		s.file, err = statefile.Open(d.Settings.StateDir)
		setup.Store = s.file
	default:
		s.file, err = statefile.OpenDefault(d.identity())
		setup.Store = s.file
	}
	return s, err
}

// leader returns nil for an agent that always leads.
func (s store) leader(tls api.TLS) *api.Leader {
	if s.lease == nil {
		return nil
	}
	return &api.Leader{Address: s.lease.Holder, Key: s.lease.HolderKey, Transport: tls.Transport()}
}

func (s store) advertise(address string) {
	if s.lease != nil {
		s.lease.Advertise(address)
	}
}

func (s store) close() {
	if s.file != nil {
		_ = s.file.Close() // each save was synced
	}
}
