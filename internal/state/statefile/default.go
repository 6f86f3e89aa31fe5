package statefile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"hpad/internal/state"
)

// backendsFile, beside the state, has a digest of each of the agent's backends. An address may hold a password.
const backendsFile = "backends.json"

// Identity is what tells one of a user's agents from another.
type Identity struct {
	// Policies are the places that its policies come from.
	Policies []string
	Backends Backends
}

// Backends says, for each kind of target, what its names are relative to. Two clusters may each have a job named shop.
// The empty kind stands for all others.
type Backends map[string]string

func (b Backends) of(target state.Target) string {
	if address, known := b[target.Kind]; known {
		return address
	}
	return b[""]
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// OpenDefault is Open for an agent that was given no folder. Each identity has its own, so that agents can run side by side.
// One that is started with other flags thus gets a new folder, and finds the state of its targets in the old ones.
func OpenDefault(agent Identity) (*File, error) {
	root, err := defaultRoot()
	if err != nil {
		return nil, fmt.Errorf("there is no place for the state, so name a folder with --state-dir: %w", err)
	}
	dir := filepath.Join(root, digest(fmt.Sprintf("%q", agent)))
	f, err := Open(dir)
	if err != nil {
		return nil, err
	}
	backends := Backends{}
	for kind, address := range agent.Backends {
		backends[kind] = digest(address)
	}
	f.stored.Elsewhere = readOthers(root, dir, backends)
	f.prepare = func() error { return prepareDefault(dir, backends) }
	_ = f.prepare() // on a full disk the first save fails too, and reports that
	return f, nil
}

// prepareDefault makes an agent's default folder, with the file that says which backends its records are of.
func prepareDefault(dir string, backends Backends) error {
	if err := makeOwn(filepath.Dir(dir)); err != nil {
		return err
	}
	if _, err := readBackends(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	text, _ := json.Marshal(backends) // strings cannot fail
	return os.WriteFile(filepath.Join(dir, backendsFile), text, 0o600)
}

// defaultRoot makes the platform's usual folder. A service's user may have no home, and gets one that also outlasts a reboot.
func defaultRoot() (string, error) {
	usual := ".local/state"
	if runtime.GOOS == "darwin" {
		usual = "Library/Application Support"
	}
	home, _ := os.UserHomeDir()
	root := filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, usual)), "hpad")
	err := makeOwn(root)
	if err == nil {
		return root, nil
	}
	root = fmt.Sprint("/var/tmp/hpad-", os.Geteuid())
	if lastErr := makeOwn(root); lastErr != nil {
		return "", errors.Join(err, lastErr)
	}
	return root, nil
}

// makeOwn fails for a folder of another user's, who could pause any policy through it.
func makeOwn(dir string) error {
	if !filepath.IsAbs(dir) {
		return errors.New("neither XDG_STATE_HOME nor HOME is an absolute path")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var info syscall.Stat_t
	if err := syscall.Lstat(dir, &info); err != nil || int(info.Uid) != os.Geteuid() {
		return errors.Join(fmt.Errorf("%s is not this user's", dir), err)
	}
	return nil
}

// readOthers returns the records that stopped agents have of targets on the same backends.
// A folder that cannot be read is a running agent's, and damage is its own agent's to report.
func readOthers(root, own string, backends Backends) (records []state.Record) {
	// This is the least wait for bbolt's lock, which takes 0 to mean for ever.
	const noWait = time.Nanosecond
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		theirs, err := readBackends(dir)
		if dir == own || err != nil {
			continue
		}
		other, _ := readFolder(dir, noWait)
		for _, record := range other.records {
			if record.Target != (state.Target{}) && theirs.of(record.Target) == backends.of(record.Target) {
				records = append(records, record)
			}
		}
	}
	return records
}

func readBackends(dir string) (backends Backends, err error) {
	text, err := os.ReadFile(filepath.Join(dir, backendsFile))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &backends)
	return backends, err
}
