// Package statefile keeps an agent's records in a bbolt file.
package statefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"go.etcd.io/bbolt"

	"hpad/internal/manifest"
	"hpad/internal/state"
)

var (
	metaBucket, versionKey = []byte("meta"), []byte("version")
	policiesBucket         = []byte("policies")
)

// File is the store in one folder.
type File struct {
	// folder is open for its lock, which outlasts setting the file aside and needs no room on the disk.
	folder *os.File
	path   string
	stored state.Stored
	// db is nil until the first save if there was no sound file, so that a full disk stops no start.
	db *bbolt.DB
}

// Open takes the folder for this agent alone, and reads what it holds.
func Open(dir string) (*File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	f := &File{folder: folder, path: filepath.Join(dir, "state.db")}
	if err := f.claim(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) claim() error {
	const mayWrite = 2
	if err := syscall.Flock(int(f.folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another agent is using the state folder %s: stop it, or give this one its own --state-dir", f.folder.Name())
	} else if err != nil {
		return fmt.Errorf("locking the state folder %s: %w", f.folder.Name(), err)
	}
	if err := syscall.Access(f.folder.Name(), mayWrite); err != nil {
		return fmt.Errorf("the state folder %s is not writable for this user: %w", f.folder.Name(), err)
	}

	switch damage := f.read(); {
	case damage == nil, errors.Is(damage, fs.ErrNotExist):
		return nil
	case errors.Is(damage, state.ErrNewer), errors.Is(damage, fs.ErrPermission):
		return fmt.Errorf("%s: %w", f.path, damage)
	default:
		aside := f.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
		f.stored = state.Stored{Damage: fmt.Sprintf("the file was damaged (%v), and is now %s", damage, aside)}
		return errors.Join(f.closeDB(), os.Rename(f.path, aside))
	}
}

// read checks the whole file now, rather than meet a damaged page in some later save.
func (f *File) read() (err error) {
	// bbolt trusts its pages, so damage can be a panic or a read past the end of the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if f.db, err = bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: time.Second}); err != nil {
		return err
	}
	return f.db.View(func(tx *bbolt.Tx) error {
		if info.Size() < tx.Size() {
			return errors.New("it is cut short")
		}
		if err := f.readRecords(tx); err != nil {
			return err
		}
		var first error
		for err := range tx.Check() {
			if first == nil {
				first = err
			}
		}
		return first
	})
}

func (f *File) readRecords(tx *bbolt.Tx) error {
	meta, policies := tx.Bucket(metaBucket), tx.Bucket(policiesBucket)
	if meta == nil {
		return errors.New("it has no version")
	}
	if err := state.CheckVersion(string(meta.Get(versionKey))); err != nil {
		return err
	}
	if policies == nil {
		return errors.New("it has no policies")
	}
	return policies.ForEach(func(key, value []byte) error {
		record, err := state.Decode(value)
		if err == nil && string(key) != string(keyOf(record.Key())) {
			err = errors.New("a record is under the wrong key")
		}
		f.stored.Records = append(f.stored.Records, record)
		return err
	})
}

func keyOf(key manifest.Key) []byte { return []byte(key.Namespace + "/" + key.Name) }

// Name implements [state.Store].
func (f *File) Name() string { return f.path }

// Load returns what Open read, once.
func (f *File) Load(context.Context) (stored state.Stored, err error) {
	stored, f.stored = f.stored, state.Stored{}
	return stored, nil
}

// Save stores all of the records or none.
func (f *File) Save(_ context.Context, records map[manifest.Key]*state.Record) error {
	if f.db == nil {
		if err := f.create(); err != nil {
			return err
		}
	}
	return f.db.Update(func(tx *bbolt.Tx) error {
		for key, record := range records {
			if err := put(tx.Bucket(policiesBucket), keyOf(key), record); err != nil {
				return err
			}
		}
		return nil
	})
}

func put(policies *bbolt.Bucket, key []byte, record *state.Record) error {
	if record == nil {
		return policies.Delete(key)
	}
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	return policies.Put(key, encoded)
}

// create gives the file its name only once it is whole, or a crash could leave one that passes for damaged.
func (f *File) create() error {
	draft := f.path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		if _, err := tx.CreateBucket(policiesBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return meta.Put(versionKey, []byte(strconv.Itoa(state.Version)))
	})
	if err == nil {
		err = os.Rename(draft, f.path)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	f.db = db
	return f.folder.Sync()
}

// Close lets another agent have the folder.
func (f *File) Close() error { return errors.Join(f.closeDB(), f.folder.Close()) }

func (f *File) closeDB() error {
	db := f.db
	if f.db = nil; db == nil {
		return nil
	}
	return db.Close()
}
