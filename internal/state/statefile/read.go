package statefile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"

	"hpad/internal/state"
)

var (
	errOutOfPlace = errors.New("a record is out of place")
	errLostSave   = errors.New("its last save may be lost")
)

// read returns the records of a file that are whole, and any damage.
//
// It does not use bbolt's own check, which can use up all memory on a damaged page.
// Instead each record has a checksum, and the bucket's sequence holds the number of records.
func read(path string, lockWait time.Duration) (records []state.Record, damage error) {
	// bbolt trusts its pages, so damage can be a panic or a read past the end of the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			damage = fmt.Errorf("%v", fault)
		}
	}()
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockWait})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		return readRecords(tx, func(record state.Record) { records = append(records, record) })
	})
	if errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	return records, cmp.Or(checkMetaPages(path, db.Info().PageSize), err)
}

// checkMetaPages fails unless both of the file's meta pages are intact. Saves write them in turn,
// and bbolt silently ignores a damaged one, which opens the file as it was one save earlier.
func checkMetaPages(path string, pageSize int) error {
	// After the page's header come the fields, and then their FNV-1a hash.
	const headerSize, fieldsSize, hashSize = 16, 56, 8
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, start := range []int{0, pageSize} {
		meta := make([]byte, fieldsSize+hashSize)
		_, err := file.ReadAt(meta, int64(start+headerSize))
		hash := fnv.New64a()
		hash.Write(meta[:fieldsSize])
		if err != nil || hash.Sum64() != binary.NativeEndian.Uint64(meta[fieldsSize:]) {
			return errLostSave
		}
	}
	return nil
}

func readRecords(tx *bbolt.Tx, found func(state.Record)) error {
	meta := tx.Bucket(metaBucket)
	policies := tx.Bucket(policiesBucket)
	if meta == nil {
		return errors.New("it has no version")
	}
	if err := state.CheckVersion(fmt.Sprintf("%.20s", meta.Get(versionKey))); err != nil {
		return err
	}
	if policies == nil {
		return errors.New("it has no policies")
	}
	var whole uint64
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
			found(record)
			whole++
		}
		return nil
	})
	if err = cmp.Or(err, unreadable); err == nil && whole != policies.Sequence() {
		return fmt.Errorf("it has %d records of %d", whole, policies.Sequence())
	}
	return err
}
