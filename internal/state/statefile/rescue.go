package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"

	"hpad/internal/state"
)

// damagedSuffix is the time layout of the suffix that a damaged state file is renamed with.
const damagedSuffix = ".damaged-20060102T150405.000Z"

// contents is what could be read of a folder.
type contents struct {
	records []state.Record
	// damage is nil if the state file is whole, or if there is none.
	damage error
	// pausesLost is set if the spare file could not make up for the damage.
	pausesLost bool
}

// readFolder reports damage in its result. It returns an error only if the files must not be touched.
func readFolder(dir string, lockWait time.Duration) (contents, error) {
	records, damage := read(filepath.Join(dir, fileName), lockWait)
	switch {
	// Whoever removes the state file wants to start afresh, whatever the spare has.
	case damage == nil, errors.Is(damage, fs.ErrNotExist):
		return contents{records: records}, nil
	case errors.Is(damage, state.ErrNewer), errors.Is(damage, fs.ErrPermission):
		return contents{}, damage
	case errors.Is(damage, bolterrors.ErrTimeout):
		return contents{}, errors.New("another program is writing it")
	}
	spares, spareDamage := read(filepath.Join(dir, spareName), lockWait)
	found := contents{records: merged(records, spares), damage: damage, pausesLost: spareDamage != nil}
	if found.pausesLost && errors.Is(damage, errLostSave) {
		clearPauseCounts(found.records)
	}
	return found, nil
}

// merged returns each policy's newest progress and latest pause or resume.
func merged(records, spares []state.Record) []state.Record {
	for _, spare := range spares {
		if i := slices.IndexFunc(records, func(r state.Record) bool { return r.Key() == spare.Key() }); i >= 0 {
			records[i] = records[i].Merged(spare)
		} else {
			records = append(records, spare)
		}
	}
	return records
}

// clearPauseCounts removes the count from each pause. The lost save may have ended the pause, and its count could now be a scale-down.
func clearPauseCounts(records []state.Record) {
	for _, record := range records {
		if record.Pause != nil {
			record.Pause.Replicas = nil
		}
	}
}

// lastDamage is when a state file was last set aside for its damage, and zero if there is none in the folder.
func lastDamage(dir string) (last time.Time) {
	entries, _ := os.ReadDir(dir) // the folder has just been opened
	for _, entry := range entries {
		if at, err := time.Parse(fileName+damagedSuffix, entry.Name()); err == nil && at.After(last) {
			last = at
		}
	}
	return last
}
