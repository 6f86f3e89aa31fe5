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

// backendsFile lies beside the state, and lists the agent's backends. It has only digests, because an address may hold a password.
const backendsFile = "backends.json"

// Identity is what tells one of a user's agents from another.
type Identity struct {
	// Policies are the places that its policies come from.
	Policies []string
	Backends Backends
}

// Backends has the address of the backend for each kind of target, because two clusters may each have a job named shop.
// The empty kind stands for all other kinds.
type Backends map[string]string

func (b Backends) of(target state.Target) string {
	if address, known := b[target.Kind]; known {
		return address
	}
	return b[""]
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// OpenDefault is Open for an agent that was given no folder. Each identity has its own folder, so that agents can run side by side.
// An agent that is restarted with other flags gets a new folder, and finds the state of its targets in the old ones.
func OpenDefault(agent Identity) (*File, error) {
	dir, err := DefaultDir(agent)
	if err != nil {
		return nil, err
	}
	f, err := Open(dir)
	if err != nil {
		return nil, err
	}
	backends := Backends{}
	for kind, address := range agent.Backends {
		backends[kind] = digest(address)
	}
	f.readOthers(backends)
	f.prepare = func() error { return prepareDefault(dir, backends) }
	_ = f.prepare() // on a full disk the first save fails too, and reports that
	return f, nil
}

// DefaultDir returns the folder of an agent that was given none.
func DefaultDir(agent Identity) (string, error) {
	root, err := defaultRoot()
	if err != nil {
		return "", fmt.Errorf("there is no place for the state, so name a folder with --state-dir: %w", err)
	}
	return filepath.Join(root, digest(fmt.Sprintf("%q", agent))), nil
}

// prepareDefault makes an agent's default folder, with the file that says which backends its records are of.
func prepareDefault(dir string, backends Backends) error {
	if err := makeOwnedDir(filepath.Dir(dir)); err != nil {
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

// defaultRoot creates the platform's usual state folder. A service's user may have no home, and then gets a folder in /var/tmp, which survives a reboot.
func defaultRoot() (string, error) {
	usual := ".local/state"
	if runtime.GOOS == "darwin" {
		usual = "Library/Application Support"
	}
	home, _ := os.UserHomeDir()
	root := filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, usual)), "hpad")
	err := makeOwnedDir(root)
	if err == nil {
		return root, nil
	}
	root = fmt.Sprint("/var/tmp/hpad-", os.Geteuid())
	if lastErr := makeOwnedDir(root); lastErr != nil {
		return "", errors.Join(err, lastErr)
	}
	return root, nil
}

// makeOwnedDir creates a folder, and fails if another user owns it, because that user could pause any policy through it.
func makeOwnedDir(dir string) error {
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

// readOthers finds the records that stopped agents have of targets on the same backends.
// It ignores errors: a locked folder belongs to a running agent, and each agent reports its own damage.
func (f *File) readOthers(backends Backends) {
	// bbolt takes a timeout of 0 to mean that it should wait for ever.
	const noWait = time.Nanosecond
	f.predecessors = map[state.Target][]string{}
	root := filepath.Dir(f.dir)
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		theirs, err := readBackends(dir)
		if dir == f.dir || err != nil {
			continue
		}
		other, _ := readFolder(dir, noWait)
		for _, record := range other.records {
			if record.Target != (state.Target{}) && theirs.of(record.Target) == backends.of(record.Target) {
				f.stored.Elsewhere = append(f.stored.Elsewhere, record)
				f.predecessors[record.Target] = append(f.predecessors[record.Target], dir)
			}
		}
	}
}

// Predecessors returns the default folders in which stopped agents had a record of a target, when this one started.
func (f *File) Predecessors(target state.Target) []string { return f.predecessors[target] }

func readBackends(dir string) (backends Backends, err error) {
	text, err := os.ReadFile(filepath.Join(dir, backendsFile))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &backends)
	return backends, err
}
