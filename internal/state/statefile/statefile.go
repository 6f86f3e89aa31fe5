// Package statefile keeps an agent's records in a bbolt file.
package statefile

import (
	"bytes"
	"cmp"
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

const (
	fileName = "state.db"
	// noWait is the least wait for bbolt's lock, which takes 0 to mean for ever.
	noWait = time.Nanosecond
)

var (
	metaBucket, versionKey = []byte("meta"), []byte("version")
	policiesBucket         = []byte("policies")
)

var errOutOfPlace = errors.New("a record is out of place")

// File is the store in one folder.
type File struct {
	// folder is open for its lock, which outlasts setting the file aside and needs no room on the disk.
	folder *os.File
	path   string
	stored state.Stored
	// db is nil until the first save, which writes a new file: so a full disk stops no start,
	// and no save meets damage in a part of the old file that reading did not need.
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
	f := &File{folder: folder, path: filepath.Join(dir, fileName)}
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

	switch damage := f.read(time.Second); {
	case damage == nil, errors.Is(damage, fs.ErrNotExist):
		return nil
	case errors.Is(damage, state.ErrNewer), errors.Is(damage, fs.ErrPermission):
		return fmt.Errorf("%s: %w", f.path, damage)
	default:
		return f.setAside(damage)
	}
}

// setAside renames a damaged file, and starts a new one with the records that are whole.
func (f *File) setAside(damage error) error {
	aside := f.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Rename(f.path, aside); err != nil {
		return err
	}
	rescued := f.stored.Records
	if len(rescued) > 0 {
		_ = f.create() // the first save tries again, and reports it
	}
	f.stored = state.Stored{Records: rescued, Damage: fmt.Sprintf("the file was damaged (%v), and is now %s; %d records were whole", damage, aside, len(rescued))}
	return nil
}

// read does without bbolt's own check, which a damaged page can send through all of the machine's memory.
// Each record has a checksum instead, and the bucket's sequence is their number.
func (f *File) read(lockWait time.Duration) (err error) {
	// bbolt trusts its pages, so damage can be a panic or a read past the end of the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(f.readRecords)
}

func (f *File) readRecords(tx *bbolt.Tx) error {
	meta, policies := tx.Bucket(metaBucket), tx.Bucket(policiesBucket)
	if meta == nil {
		return errors.New("it has no version")
	}
	if err := state.CheckVersion(fmt.Sprintf("%.20s", meta.Get(versionKey))); err != nil {
		return err
	}
	if policies == nil {
		return errors.New("it has no policies")
	}
	var last []byte
	var unreadable error
	err := policies.ForEach(func(key, value []byte) error {
		// Damaged pages can lead round in a circle, so keys that are out of order end the walk.
		if bytes.Compare(last, key) >= 0 {
			return errOutOfPlace
		}
		last = key
		switch record, err := state.Decode(value); {
		case err != nil:
			unreadable = err
		case !bytes.Equal(key, keyOf(record.Key())):
			unreadable = errOutOfPlace
		default:
			f.stored.Records = append(f.stored.Records, record)
		}
		return nil
	})
	if err = cmp.Or(err, unreadable); err == nil && uint64(len(f.stored.Records)) != policies.Sequence() {
		return fmt.Errorf("it has %d records of %d", len(f.stored.Records), policies.Sequence())
	}
	return err
}

func keyOf(key manifest.Key) []byte { return []byte(key.Namespace + "/" + key.Name) }

// Name implements [state.Store].
func (f *File) Name() string { return f.path }

// Load returns what Open read. It comes before any save.
func (f *File) Load(context.Context) (state.Stored, error) { return f.stored, nil }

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
	others := policies.Sequence()
	if policies.Get(key) != nil {
		others--
	}
	if record == nil {
		return errors.Join(policies.Delete(key), policies.SetSequence(others))
	}
	encoded, err := record.Encode()
	if err != nil {
		return err
	}
	return errors.Join(policies.Put(key, encoded), policies.SetSequence(others+1))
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
	err = db.Update(f.fill)
	if err == nil {
		err = os.Rename(draft, f.path)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	f.db, f.stored = db, state.Stored{}
	return f.folder.Sync()
}

func (f *File) fill(tx *bbolt.Tx) error {
	policies, err := tx.CreateBucket(policiesBucket)
	if err != nil {
		return err
	}
	for _, record := range f.stored.Records {
		if err := put(policies, keyOf(record.Key()), &record); err != nil {
			return err
		}
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(strconv.Itoa(state.Version)))
}

// Close lets another agent have the folder.
func (f *File) Close() (err error) {
	if f.db != nil {
		err = f.db.Close()
	}
	return errors.Join(err, f.folder.Close())
}
