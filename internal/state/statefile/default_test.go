package statefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/state/statetest"
)

func TestEachAgentHasAFolderOfItsOwnAndFindsWhatAStoppedOneLeft(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	open := func(policies string, backends Backends) (*File, state.Stored) {
		t.Helper()
		f, err := OpenDefault(Identity{[]string{policies}, backends})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Close() })
		stored, _ := f.Load(t.Context())
		return f, stored
	}
	staging, record := Backends{manifest.NomadGroup: "http://user:secret@staging"}, statetest.Version1()
	first, _ := open("a.yaml", staging)
	if err := first.Save(t.Context(), map[manifest.Key]*state.Record{record.Key(): &record}); err != nil {
		t.Fatal(err)
	}
	if _, stored := open("b.yaml", staging); len(stored.Records)+len(stored.Elsewhere) > 0 {
		t.Errorf("an agent beside a running one has %+v", stored)
	}
	if _, err := OpenDefault(Identity{[]string{"a.yaml"}, staging}); err == nil {
		t.Error("the same agent can run twice")
	}
	if text, _ := os.ReadFile(filepath.Join(filepath.Dir(first.Name()), backendsFile)); len(text) == 0 || strings.Contains(string(text), "secret") {
		t.Errorf("the backends are stored as %q", text)
	}
	_ = first.Close()

	if _, stored := open("a.yaml", Backends{manifest.NomadGroup: "http://production"}); len(stored.Records)+len(stored.Elsewhere) > 0 {
		t.Errorf("an agent of another cluster has %+v", stored)
	}
	_, stored := open("renamed.yaml", Backends{manifest.NomadGroup: staging[manifest.NomadGroup], manifest.ComposeService: "another"})
	if err := statetest.CheckVersion1(state.Stored{Records: stored.Elsewhere}); err != nil {
		t.Errorf("with other flags: %v", err)
	}
	_, stored = open("a.yaml", staging)
	if err := statetest.CheckVersion1(stored); err != nil {
		t.Errorf("after a restart: %v", err)
	}
	if !strings.HasPrefix(first.Name(), filepath.Join(home, "hpad")) {
		t.Errorf("the state is in %s", first.Name())
	}
}
