//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

// recording is the trace of the policy named web. Its times are when syncs were due, so a busy host does not move them.
type recording struct {
	t   *testing.T
	dir string
}

type recordedSync struct {
	Time           time.Time
	Count, Desired int
	Metrics        []struct{ Error string }
	Outcome        struct{ Result scaler.Result }
	// History is on the first sync of each run.
	History *struct{ Recommendations []struct{ Count int } }
}

func (s recordedSync) wrote() bool { return s.Outcome.Result == scaler.Written }

func newRecording(t *testing.T) recording {
	t.Helper()
	return recording{t, lab.Dir(t)}
}

func (r recording) flag() string { return "--record=" + r.dir }

func (r recording) since(start time.Time) (syncs []recordedSync) {
	r.t.Helper()
	text, _ := os.ReadFile(filepath.Join(r.dir, "default.web.jsonl")) // it comes with the first sync
	for line := range strings.Lines(string(text)) {
		var sync recordedSync
		if !strings.HasSuffix(line, "\n") {
			break
		}
		lab.Must(r.t, json.Unmarshal([]byte(line), &sync))
		if sync.Time.After(start) {
			syncs = append(syncs, sync)
		}
	}
	return syncs
}

// awaitFirst returns the first sync after start that passes check.
func (r recording) awaitFirst(what string, start time.Time, check func(recordedSync) bool) (found recordedSync) {
	r.t.Helper()
	lab.Await(r.t, what, func() error {
		syncs := r.since(start)
		i := slices.IndexFunc(syncs, check)
		if i < 0 {
			return fmt.Errorf("it is none of %d syncs", len(syncs))
		}
		found = syncs[i]
		return nil
	})
	return found
}

// writes lists those after start, as "1>3 3>1".
func (r recording) writes(start time.Time) string {
	r.t.Helper()
	var writes []string
	for _, sync := range r.since(start) {
		if sync.wrote() {
			writes = append(writes, fmt.Sprintf("%d>%d", sync.Count, sync.Desired))
		}
	}
	return strings.Join(writes, " ")
}
