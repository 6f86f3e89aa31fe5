// Package statefile keeps an agent's records in a folder: all of them in one bbolt file,
// and those with a pause or a zero in a spare one too, so that damage to one file ends no pause.
package statefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

const (
	fileName  = "state.db"
	spareName = "spare.db"
)

// File is the store in one folder.
type File struct {
	dir string
	// prepare runs before a folder that was removed is made again.
	prepare func() error
	stored  state.Stored
	// predecessors is empty unless the folder is a default one.
	predecessors map[state.Target][]string

	// folder is open for its lock.
	folder      *os.File
	main, spare *database
	// inSpare has the keys of the records that the spare file holds.
	inSpare map[manifest.Key]bool
	// isLost is set when Lost finds the files gone, and cleared when a save has started new ones.
	isLost bool
}

// Open takes the folder for this agent alone, and reads what it holds.
func Open(dir string) (*File, error) {
	folder, err := LockFolder(dir)
	if err != nil {
		return nil, err
	}
	f := &File{dir: dir, folder: folder, prepare: func() error { return nil }}
	if err := f.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.Name(), err), folder.Close())
	}
	return f, nil
}

func (f *File) read() error {
	found, err := readFolder(f.dir, time.Second)
	if err != nil {
		return err
	}
	f.startWith(found.records)
	f.stored = state.Stored{Records: found.records}
	if found.damage != nil {
		aside, err := f.main.setAside(time.Now().UTC().Format(damagedSuffix))
		if err != nil {
			return err
		}
		if len(found.records) > 0 {
			_ = f.write(nil) // the first save tries again, and reports it
		}
		f.stored.Damage = fmt.Sprintf("the file was damaged (%v), and is now %s; %d records were whole", found.damage, aside, len(found.records))
		f.stored.PausesLost = found.pausesLost
	}
	f.stored.LastDamage = lastDamage(f.dir)
	return nil
}

// startWith makes the next save write new files that begin with these records.
func (f *File) startWith(records []state.Record) {
	var lasting []state.Record
	f.inSpare = map[manifest.Key]bool{}
	for _, record := range records {
		if record.OutlivesPolicy() {
			lasting = append(lasting, *spareOf(record))
			f.inSpare[record.Key()] = true
		}
	}
	f.main = newDatabase(f.Name(), records)
	f.spare = newDatabase(filepath.Join(f.dir, spareName), lasting)
}

// spareOf leaves out the large parts of a record, whose loss does no harm.
func spareOf(record state.Record) *state.Record {
	record.Events = nil
	record.Usage = nil
	return &record
}

// Dir returns the folder.
func (f *File) Dir() string { return f.dir }

// Name implements [state.Store].
func (f *File) Name() string { return filepath.Join(f.dir, fileName) }

// Load returns what Open read. The caller must call it before the first Save.
func (f *File) Load(context.Context) (state.Stored, error) { return f.stored, nil }

// Save succeeds only if the records are where the next start will look.
func (f *File) Save(_ context.Context, records map[manifest.Key]*state.Record) error {
	f.stored = state.Stored{}
	if f.isLost {
		if err := f.startAfresh(); err != nil {
			return err
		}
	}
	// bbolt maps its file into memory, and would crash on one that someone has cut short.
	if err := f.checkInPlace(); err != nil {
		return err
	}
	if err := f.write(records); err != nil {
		return err
	}
	return f.checkInPlace()
}

func (f *File) write(records map[manifest.Key]*state.Record) error {
	spares := map[manifest.Key]*state.Record{}
	for key, record := range records {
		if record != nil && record.OutlivesPolicy() {
			spares[key] = spareOf(*record)
		} else if f.inSpare[key] {
			spares[key] = nil
		}
	}
	createsFiles := f.main.db == nil || f.spare.db == nil
	if err := f.main.save(records); err != nil {
		return err
	}
	if err := f.spare.save(spares); err != nil {
		return err
	}
	for key, spare := range spares {
		f.inSpare[key] = spare != nil
	}
	if createsFiles {
		return f.folder.Sync()
	}
	return nil
}

func (f *File) checkInPlace() error {
	if !isInPlace(f.folder) || !f.main.isUntouched() || !f.spare.isUntouched() {
		return fmt.Errorf("%s or its files have just been removed or replaced", f.dir)
	}
	return nil
}

// Lost implements [state.Removable].
func (f *File) Lost() bool {
	if f.isLost {
		return false
	}
	f.isLost = f.checkInPlace() != nil
	return f.isLost
}

// startAfresh locks the folder that is now at the path, and renames any state file that someone else has put there.
func (f *File) startAfresh() error {
	isOwnFile := f.main.isUntouched()
	_ = errors.Join(f.main.close(), f.spare.close()) // the old files are no longer needed
	if !isInPlace(f.folder) {
		if err := f.prepare(); err != nil {
			return err
		}
		folder, err := LockFolder(f.dir)
		if err != nil {
			return err
		}
		_ = f.folder.Close() // it was never written
		f.folder = folder
	}
	if !isOwnFile {
		if _, err := f.main.setAside(".replaced"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.startWith(nil)
	f.isLost = false
	return nil
}

// Close lets another agent have the folder.
func (f *File) Close() error {
	return errors.Join(f.main.close(), f.spare.close(), f.folder.Close())
}
