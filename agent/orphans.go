package agent

import (
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
)

const (
	// removedLife is how long the record of a removed policy waits for it to come back, perhaps under another name.
	removedLife = 10 * time.Minute
	// unclaimedLife is the same for a record that was loaded: its policy may be in a backend that is down.
	unclaimedLife = 24 * time.Hour
)

// orphan is a record that no running policy has.
type orphan struct {
	record  state.Record
	expires time.Time
}

// addOrphan keeps a record for its policy, or its target, to come back to. The caller has the keeper's lock, as for the next two.
func (k *keeper) addOrphan(record state.Record, life time.Duration) {
	key, isKnown := k.orphanOf[record.Target]
	switch {
	case record.Target == state.Target{}:
	case k.custodians[record.Target] != nil:
		record = record.WithoutTarget()
	case isKnown:
		known := k.orphans[key]
		known.record = known.record.Merged(record)
		k.orphans[key] = known
		k.schedule(key, time.Time{})
		if key == record.Key() {
			return
		}
		record = record.WithoutTarget()
	default:
		k.orphanOf[record.Target] = record.Key()
	}
	k.orphans[record.Key()] = orphan{record, time.Now().Add(life)}
}

// takeOrphan returns a zero record if the key has none.
func (k *keeper) takeOrphan(key manifest.Key) state.Record {
	record := k.orphans[key].record
	delete(k.orphans, key)
	delete(k.orphanOf, record.Target)
	return record
}

// deleteLater drops a record well after its successor has been stored, so that a crash in between loses neither.
func (k *keeper) deleteLater(key manifest.Key) {
	k.schedule(key, time.Now().Add(k.delay+saveTimeout))
}

// expireOrphans forgets the policies that have been away for too long, and keeps what must last of their targets.
func (k *keeper) expireOrphans() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, o := range k.orphans {
		if time.Now().Before(o.expires) {
			continue
		}
		lasting := o.record.Detached()
		lasting.Usage = nil
		switch {
		case o.record.Target == state.Target{} && o.record.Pause != nil: // only its name can lead to this pause
		case o.record.Target == state.Target{}, !o.record.Lasts():
			k.takeOrphan(key)
			k.schedule(key, time.Now())
		case key != lasting.Key(), o.record.Usage != nil:
			k.takeOrphan(key)
			k.addOrphan(lasting, 0)
			k.schedule(lasting.Key(), time.Now())
			k.deleteLater(key)
		}
	}
}
