package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/state/statetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load opens a folder, as an agent that starts does, and closes it again.
func load(t *testing.T, dir string) state.Stored {
	t.Helper()
	file, err := Open(dir)
	must(t, err)
	stored, err := file.Load(t.Context())
	must(t, errors.Join(err, file.Close()))
	return stored
}

func save(t *testing.T, dir string, records map[manifest.Key]*state.Record) {
	t.Helper()
	file, err := Open(dir)
	must(t, err)
	must(t, errors.Join(file.Save(t.Context(), records), file.Close()))
}

func folderWith(t *testing.T, content []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "state.db"), content, 0o600))
	return dir
}

func version1(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/version-1.db")
	must(t, err)
	return content
}

// The sample was written by the first release, and must never be written again.
func TestVersion1OpensWhole(t *testing.T) {
	must(t, statetest.CheckVersion1(load(t, folderWith(t, version1(t)))))
}

func TestRecordsComeBackUntilTheyAreDeleted(t *testing.T) {
	dir, web, other := filepath.Join(t.TempDir(), "new"), statetest.Version1(), state.Record{Name: "other"}
	save(t, dir, map[manifest.Key]*state.Record{web.Key(): &web, other.Key(): &other})
	save(t, dir, map[manifest.Key]*state.Record{other.Key(): nil})
	must(t, statetest.CheckVersion1(load(t, dir)))
}

func TestASecondAgentIsRefused(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir)
	must(t, err)
	defer first.Close()
	if _, err := Open(dir); !strings.Contains(fmt.Sprint(err), "another agent is using the state folder "+dir) {
		t.Errorf("got %v", err)
	}
}

func TestANewerFileIsRefusedAndLeftAlone(t *testing.T) {
	dir := folderWith(t, version1(t))
	path := filepath.Join(dir, "state.db")
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) }), db.Close()))
	before, _ := os.ReadFile(path)

	if _, err := Open(dir); !errors.Is(err, state.ErrNewer) {
		t.Errorf("got %v, want a refusal", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}

func TestOneDamagedRecordCostsNoOther(t *testing.T) {
	dir := folderWith(t, version1(t))
	db, err := bbolt.Open(filepath.Join(dir, "state.db"), 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(policiesBucket).Put([]byte("a/a"), []byte("garbage")) }), db.Close()))

	if stored := load(t, dir); !strings.HasSuffix(stored.Damage, "1 records were whole") {
		t.Errorf("the damage is %q", stored.Damage)
	}
	// They are still there for an agent that was killed before its first save.
	again := load(t, dir)
	must(t, statetest.CheckVersion1(state.Stored{Records: again.Records, Damage: again.Damage}))
	if time.Since(again.LastDamage) > time.Hour {
		t.Errorf("the next start has the last damage at %s", again.LastDamage)
	}
}

func TestADamagedFileIsSetAsideOrReadWhole(t *testing.T) {
	// With this many there is a branch page.
	dir, records := t.TempDir(), map[manifest.Key]*state.Record{}
	for i := range 12 {
		record := statetest.Version1()
		record.Name = fmt.Sprint("web-", i)
		record.Pause.Replicas = nil // a lost save would take the count
		records[record.Key()] = &record
	}
	save(t, dir, records)
	sound, err := os.ReadFile(filepath.Join(dir, "state.db"))
	must(t, err)
	want := load(t, dir)

	damaged := map[string][]byte{"empty": {}, "text": []byte("not a database\n"), "zeros": make([]byte, len(sound))}
	for page := 0; page < len(sound); page += 4096 {
		damaged[fmt.Sprint("cut at ", page+100)] = sound[:page+100]
		// The start of a page has its structure.
		for at := page; at < page+160 && !bytes.Equal(sound[page:page+16], make([]byte, 16)); at++ {
			flipped := bytes.Clone(sound)
			flipped[at] ^= 0x55
			damaged[fmt.Sprint("flipped at ", at)] = flipped
		}
	}
	for name, content := range damaged {
		dir := folderWith(t, content)
		stored := load(t, dir)
		if stored.Damage == "" {
			if !reflect.DeepEqual(stored, want) {
				t.Errorf("%s: the damage went unnoticed, and left %d records", name, len(stored.Records))
			}
			continue
		}
		for _, record := range stored.Records {
			if !reflect.DeepEqual(&record, records[record.Key()]) {
				t.Errorf("%s: a record that was taken for whole is %+v", name, record)
			}
		}
		aside, _ := filepath.Glob(filepath.Join(dir, "state.db.damaged-*"))
		if len(aside) != 1 || !strings.Contains(stored.Damage, aside[0]) {
			t.Fatalf("%s: %q, and the folder has %q", name, stored.Damage, aside)
		}
		if kept, _ := os.ReadFile(aside[0]); !bytes.Equal(kept, content) {
			t.Errorf("%s: the file that was set aside has changed", name)
		}
	}
}
