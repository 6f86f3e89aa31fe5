package agent

import (
	"errors"
	"time"

	"hpad/internal/state"
)

// whenDamaged looks past this start, since a restart soon after the damage must not end the hold on scale-downs.
func (s *leaderSession) whenDamaged(stored state.Stored) time.Time {
	switch {
	case stored.Damage != "":
		return time.Now()
	case stored.LastDamage.IsZero():
		return time.Time{}
	}
	return time.Now().Add(-max(s.setup.WallClock().Sub(stored.LastDamage), 0))
}

func describeDamage(stored state.Stored) error {
	if stored.PausesLost {
		return errors.New(stored.Damage + "; the pauses in what could not be read are lost, so check `hpad get`, and pause again what must stay paused")
	}
	return errors.New(stored.Damage + "; every pause was kept")
}

// storeLost reports whether someone has removed or replaced the store since the last call.
func (s *leaderSession) storeLost() bool {
	store, isRemovable := s.setup.Store.(state.Removable)
	if !isRemovable || !store.Lost() {
		return false
	}
	s.setup.Log.Warn("the stored state was removed or replaced, so it is stored again", "reason", "StateRemoved", "in", s.setup.Store.Name())
	return true
}
