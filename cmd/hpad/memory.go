package main

import (
	"time"

	"hpad/agent"
	"hpad/internal/backend/nomad"
	"hpad/internal/policy/manifest"
	"hpad/internal/server/api"
	"hpad/internal/state"
	"hpad/internal/state/statefile"
)

// nomadSaveDelay spares Nomad a write for each sync of a busy policy. A takeover starts each window afresh anyway.
const nomadSaveDelay = 30 * time.Second

// memory is where an agent keeps its records: in a file, in Nomad under a lock or, for a dry run, nowhere.
type memory struct {
	file *statefile.File
	lock *nomad.Lock
}

// openMemory gives the setup its store and its lease.
func (d *drivers) openMemory(setup *agent.Setup, hpas []manifest.HPA) (m memory, err error) {
	switch settings := d.settings; {
	// A dry run can have the settings of a real agent, and must take neither its records nor its turn.
	case settings.DryRun:
		setup.Store = state.Nowhere{}
	case settings.HA:
		cluster, err := d.nomad()
		if err != nil {
			return m, err
		}
		store := cluster.Store(settings.HAPath)
		m.lock = store.Lock()
		setup.Store, setup.Lease, setup.SaveDelay = store, m.lock, nomadSaveDelay
	case settings.StateDir != "":
		m.file, err = statefile.Open(settings.StateDir)
		setup.Store = m.file
	default:
		m.file, err = statefile.OpenDefault(identify(settings, hpas))
		setup.Store = m.file
	}
	return m, err
}

// leader returns nil for an agent that always leads.
func (m memory) leader(tls api.TLS) *api.Leader {
	if m.lock == nil {
		return nil
	}
	return &api.Leader{Address: m.lock.Holder, Transport: tls.Transport()}
}

func (m memory) advertise(address string) {
	if m.lock != nil {
		m.lock.Address = address
	}
}

func (m memory) close() {
	if m.file != nil {
		_ = m.file.Close() // each save was synced
	}
}
