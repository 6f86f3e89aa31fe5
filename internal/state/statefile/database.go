package statefile

import (
	"errors"
	"os"
	"strconv"

	"go.etcd.io/bbolt"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

var (
	metaBucket     = []byte("meta")
	versionKey     = []byte("version")
	policiesBucket = []byte("policies")
)

// database is one bbolt file of records.
type database struct {
	path string
	// db is nil until the first save, which writes a new file. So a full disk cannot prevent a start,
	// and no save runs into damage in a part of the old file that was not read.
	db *bbolt.DB
	// loaded is what the new file starts with.
	loaded []state.Record
	// lastSeen describes the file as this agent last read or wrote it. It is nil if there was no file.
	lastSeen os.FileInfo
}

func newDatabase(path string, loaded []state.Record) *database {
	d := &database{path: path, loaded: loaded}
	d.lastSeen, _ = os.Stat(path) // there is none at a first start
	return d
}

// isUntouched is false once someone else has removed, replaced or overwritten the file.
func (d *database) isUntouched() bool {
	now, err := os.Stat(d.path)
	if err != nil || d.lastSeen == nil {
		return err != nil && d.lastSeen == nil
	}
	return os.SameFile(now, d.lastSeen) && now.Size() == d.lastSeen.Size() && now.ModTime().Equal(d.lastSeen.ModTime())
}

// save stores all of the records or none, and deletes the key of a nil one.
func (d *database) save(records map[manifest.Key]*state.Record) error {
	if d.db == nil {
		return d.create(records)
	}
	if len(records) == 0 {
		return nil
	}
	// Even a save that fails changes the file.
	defer d.noteOwnChange()
	return d.db.Update(func(tx *bbolt.Tx) error { return putAll(tx.Bucket(policiesBucket), records) })
}

func (d *database) noteOwnChange() {
	if now, err := os.Stat(d.path); err == nil && os.SameFile(now, d.lastSeen) {
		d.lastSeen = now
	}
}

func keyOf(key manifest.Key) []byte { return []byte(key.Namespace + "/" + key.Name) }

func putAll(policies *bbolt.Bucket, records map[manifest.Key]*state.Record) error {
	for key, record := range records {
		if err := put(policies, keyOf(key), record); err != nil {
			return err
		}
	}
	return nil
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

// create writes a temporary file and renames it, because a crash could otherwise leave a partial file that looks damaged.
func (d *database) create(records map[manifest.Key]*state.Record) error {
	temporary := d.path + ".new"
	if err := os.RemoveAll(temporary); err != nil {
		return err
	}
	db, err := bbolt.Open(temporary, 0o600, nil)
	if err != nil {
		return err
	}
	var whole os.FileInfo
	err = db.Update(func(tx *bbolt.Tx) error { return d.fill(tx, records) })
	if err == nil {
		whole, err = os.Stat(temporary)
	}
	if err == nil {
		err = os.Rename(temporary, d.path)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	d.db = db
	d.loaded = nil
	d.lastSeen = whole
	return nil
}

func (d *database) fill(tx *bbolt.Tx, records map[manifest.Key]*state.Record) error {
	policies, err := tx.CreateBucket(policiesBucket)
	if err != nil {
		return err
	}
	for _, record := range d.loaded {
		if err := put(policies, keyOf(record.Key()), &record); err != nil {
			return err
		}
	}
	if err := putAll(policies, records); err != nil {
		return err
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(strconv.Itoa(state.Version)))
}

// setAside adds a suffix to the file's name.
func (d *database) setAside(suffix string) (newPath string, err error) {
	newPath = d.path + suffix
	if err := os.Rename(d.path, newPath); err != nil {
		return "", err
	}
	d.lastSeen = nil
	return newPath, nil
}

func (d *database) close() error {
	if d.db == nil {
		return nil
	}
	return d.db.Close()
}
