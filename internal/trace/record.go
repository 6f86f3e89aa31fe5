package trace

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"hpad/internal/manifest"
	"hpad/scaler"
)

// Sync is one decision with all that went into it.
type Sync struct {
	HPA manifest.HPA
	// History is what the sync started from.
	History scaler.History
	// Continues is set when the sync before it was recorded, under the same policy and for the same target.
	Continues bool

	Observation scaler.Observation
	Decision    scaler.Decision
	Outcome     scaler.Outcome
}

// Folder records each policy's syncs in a file of its own, NAMESPACE.NAME.jsonl.
type Folder string

// Record appends a sync. The file is opened each time, so it can be moved away or emptied at any
// moment: the new one starts with the policy and the history, and replays by itself.
func (f Folder) Record(sync Sync) (err error) {
	if err := os.MkdirAll(string(f), 0o750); err != nil {
		return err
	}
	key := sync.HPA.Key()
	file, err := os.OpenFile(filepath.Join(string(f), key.Namespace+"."+key.Name+".jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}

	l := newLine(sync.Observation, sync.Decision, sync.Outcome)
	if !sync.Continues || info.Size() == 0 {
		l.History = &sync.History
		if l.Policy, err = json.Marshal(sync.HPA); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(file).Encode(l); err != nil {
		// Half a line, as on a full disk, would spoil the next one too.
		return errors.Join(err, file.Truncate(info.Size()))
	}
	return nil
}
