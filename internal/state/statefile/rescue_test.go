package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// ordered is the record of web after a pause, or after a resume for nil.
func ordered(minute int, pause *state.Pause) map[manifest.Key]*state.Record {
	record := state.Record{Name: "web", Pause: pause, Ordered: time.Date(2026, 3, 12, 2, minute, 0, 0, time.UTC)}
	return map[manifest.Key]*state.Record{record.Key(): &record}
}

func pauseIn(stored state.Stored) string {
	switch {
	case len(stored.Records) != 1:
		return fmt.Sprint(len(stored.Records), " records")
	case stored.Records[0].Pause == nil:
		return "not paused"
	case stored.Records[0].Pause.Replicas == nil:
		return "paused"
	}
	return fmt.Sprint("paused at ", *stored.Records[0].Pause.Replicas)
}

// eachDamagedLastSave calls check once for each page that the second of two saves wrote, on a folder with that page wiped.
func eachDamagedLastSave(t *testing.T, first, second map[manifest.Key]*state.Record, check func(dir string, isRoot bool)) {
	t.Helper()
	readFile := func(path string) []byte {
		content, err := os.ReadFile(path)
		must(t, err)
		return content
	}
	source := t.TempDir()
	file, err := Open(source)
	must(t, err)
	must(t, file.Save(t.Context(), first))
	before := readFile(file.Name())
	must(t, errors.Join(file.Save(t.Context(), second), file.Close()))
	after, size, roots := readFile(file.Name()), os.Getpagesize(), 0
	for start := 0; start < len(after); start += size {
		if start < len(before) && bytes.Equal(before[start:start+size], after[start:start+size]) {
			continue
		}
		damaged := bytes.Clone(after)
		clear(damaged[start : start+size])
		dir := folderWith(t, damaged)
		must(t, os.WriteFile(filepath.Join(dir, spareName), readFile(filepath.Join(source, spareName)), 0o600))
		isRoot := start < 2*size
		if check(dir, isRoot); isRoot {
			roots++
		}
	}
	if roots != 1 {
		t.Fatalf("the save wrote %d meta pages", roots)
	}
}

func TestADamagedLastSaveIsReportedAndUndoesNoOrder(t *testing.T) {
	pause, resume := ordered(1, &state.Pause{Replicas: new(0)}), ordered(2, nil)
	for want, saves := range map[string][2]map[manifest.Key]*state.Record{"paused at 0": {ordered(0, nil), pause}, "not paused": {pause, resume}} {
		eachDamagedLastSave(t, saves[0], saves[1], func(dir string, isRoot bool) {
			stored := load(t, dir)
			if got := pauseIn(stored); got != want || stored.PausesLost || (isRoot && stored.Damage == "") {
				t.Errorf("got %s, want %s, in %+v", got, want, stored)
			}
			if got := pauseIn(load(t, dir)); got != want {
				t.Errorf("the start after that: got %s, want %s", got, want)
			}
		})
	}
}

func TestWithNoSpareAPauseThatMayHaveEndedSetsNoCount(t *testing.T) {
	eachDamagedLastSave(t, ordered(1, &state.Pause{Replicas: new(0)}), ordered(2, nil), func(dir string, isRoot bool) {
		must(t, os.Remove(filepath.Join(dir, spareName)))
		if stored := load(t, dir); isRoot && (pauseIn(stored) != "paused" || !stored.PausesLost) {
			t.Errorf("got %s, in %+v", pauseIn(stored), stored)
		}
	})
}

func TestASaveGoesWhereTheNextStartLooksOrFails(t *testing.T) {
	for name, meddle := range map[string]func(dir string) error{
		"the folder is removed":   os.RemoveAll,
		"the folder is moved":     func(dir string) error { return os.Rename(dir, dir+".old") },
		"the folder is made anew": func(dir string) error { return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)) },
		"the file is removed":     func(dir string) error { return os.Remove(filepath.Join(dir, fileName)) },
		"the file is emptied":     func(dir string) error { return os.Truncate(filepath.Join(dir, fileName), 0) },
		"a backup is copied over": func(dir string) error { return os.WriteFile(filepath.Join(dir, fileName), version1(t), 0o600) },
		"the spare is emptied":    func(dir string) error { return os.Truncate(filepath.Join(dir, spareName), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, pause := filepath.Join(t.TempDir(), "state"), ordered(1, &state.Pause{})
			file, err := Open(dir)
			must(t, err)
			must(t, file.Save(t.Context(), ordered(0, nil)))
			must(t, meddle(dir))
			if file.Save(t.Context(), pause) == nil {
				t.Error("a save into the lost files succeeded")
			}
			if first, second := file.Lost(), file.Lost(); !first || second {
				t.Errorf("Lost is %t, and then %t", first, second)
			}
			must(t, file.Save(t.Context(), pause))
			if _, err := Open(dir); err == nil || file.Lost() {
				t.Errorf("a second agent gets %v", err)
			}
			must(t, file.Close())
			if got := pauseIn(load(t, dir)); got != "paused" {
				t.Errorf("the next start finds %s", got)
			}
		})
	}
}

func TestARemovedFolderIsNotTakenFromTheAgentThatHasItNow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, err := Open(dir)
	must(t, errors.Join(err, os.RemoveAll(dir)))
	defer first.Close()
	second, err := Open(dir)
	must(t, err)
	if !first.Lost() || first.Save(t.Context(), ordered(0, nil)) == nil {
		t.Error("the first agent has saved")
	}
	must(t, errors.Join(second.Close(), first.Save(t.Context(), ordered(0, nil))))
}
