package agent

import (
	"slices"
	"time"

	"hpad/internal/state"
	"hpad/internal/status"
)

// What a receiver of notifications was told is stored in records that no policy has. They are orphans like any other,
// so those of a receiver that is no longer configured expire.

// claimedRetention keeps the records of a configured receiver for as long as the agent runs.
const claimedRetention = 100 * 365 * 24 * time.Hour

// Ledger returns the ledger of the present leader session, and nil if there is none.
func (a *Agent) Ledger() status.Ledger {
	if session := a.view.Load().session; session != nil {
		return session.stateWriter
	}
	return nil
}

// Told implements [status.Ledger].
func (s *stateWriter) Told(receiver string) (told []state.Trouble) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range state.ToldKeys(receiver) {
		if o, found := s.orphans[key]; found {
			s.addOrphan(o.record, claimedRetention)
			told = append(told, o.record.Told...)
		}
	}
	return told
}

// SetTold implements [status.Ledger].
func (s *stateWriter) SetTold(receiver string, told []state.Trouble) {
	spread := state.SpreadTold(receiver, told)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range state.ToldKeys(receiver) {
		if slices.Equal(spread[key], s.orphans[key].record.Told) {
			continue
		}
		delete(s.orphans, key)
		if spread[key] != nil {
			s.addOrphan(state.Record{Namespace: key.Namespace, Name: key.Name, Told: spread[key]}, claimedRetention)
		}
		// This is due at once, and still comes after the pauses and the intents.
		s.schedule(key, time.Now())
	}
}
