package agent

import (
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

const (
	// removedRetention is how long the record of a removed policy waits for it to come back, perhaps under another name.
	removedRetention = 10 * time.Minute
	// unclaimedRetention is the same for a record that was loaded: its policy may be in a backend that is down.
	unclaimedRetention = 24 * time.Hour
)

// orphan is a record that no running policy has.
type orphan struct {
	record  state.Record
	expires time.Time
}

// addOrphan keeps a record for its policy, or its target, to come back to. The caller has the stateWriter's lock, as for the next two.
func (s *stateWriter) addOrphan(record state.Record, life time.Duration) {
	key, isKnown := s.orphanOf[record.Target]
	switch {
	case record.Target == state.Target{}:
	case s.custodians[record.Target] != nil:
		record = record.WithoutTarget()
	case isKnown:
		known := s.orphans[key]
		known.record = known.record.Merged(record)
		s.orphans[key] = known
		s.schedule(key, time.Time{})
		if key == record.Key() {
			return
		}
		record = record.WithoutTarget()
	default:
		s.orphanOf[record.Target] = record.Key()
	}
	s.orphans[record.Key()] = orphan{record, time.Now().Add(life)}
}

// takeOrphan returns a zero record if the key has none.
func (s *stateWriter) takeOrphan(key manifest.Key) state.Record {
	record := s.orphans[key].record
	delete(s.orphans, key)
	delete(s.orphanOf, record.Target)
	return record
}

// deleteLater drops a record well after its successor has been stored, so that a crash in between loses neither.
func (s *stateWriter) deleteLater(key manifest.Key) {
	s.schedule(key, time.Now().Add(s.delay+saveTimeout))
}

// expireOrphans forgets the policies that have been away for too long, and keeps what must last of their targets.
func (s *stateWriter) expireOrphans() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, o := range s.orphans {
		if time.Now().Before(o.expires) {
			continue
		}
		lasting := o.record.Detached()
		lasting.Usage = nil
		switch {
		case o.record.Target == state.Target{} && o.record.Pause != nil: // only its name can lead to this pause
		case o.record.Target == state.Target{}, !o.record.OutlivesPolicy():
			s.takeOrphan(key)
			s.schedule(key, time.Now())
		case key != lasting.Key(), o.record.Usage != nil:
			s.takeOrphan(key)
			s.addOrphan(lasting, 0)
			s.schedule(lasting.Key(), time.Now())
			s.deleteLater(key)
		}
	}
}
