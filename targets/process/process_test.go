package process_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	backend "hpad/internal/backend/process"
	"hpad/internal/metric/headroom"
	"hpad/internal/state"
	"hpad/scaler"
	"hpad/targets"
	"hpad/targets/process"
	"hpad/targets/targettest"
)

// rig is a pool of one shell script, in a folder of its own.
type rig struct {
	targets.Target
	t        *testing.T
	dir      string
	pool     *backend.Pool
	warnings chan string
	// stop ends the backend, and waits for it.
	stop func()
}

func (r *rig) Wake()                                                {}
func (r *rig) SaveRemovals(context.Context, []state.PendingRemoval) {}
func (r *rig) Warn(reason, message string)                          { r.warnings <- reason + ": " + message }

func (r *rig) Supervise(ctx context.Context) {
	if supervisor, ok := r.Target.(targets.Supervisor); ok {
		supervisor.Supervise(ctx)
	}
}

func start(t *testing.T, script string, stopTimeout time.Duration) *rig {
	t.Helper()
	t.Parallel()
	r := open(t, t.TempDir(), script, stopTimeout)
	r.Supervise(t.Context())
	return r
}

func open(t *testing.T, dir, script string, stopTimeout time.Duration) *rig {
	t.Helper()
	r := &rig{t: t, dir: dir, warnings: make(chan string, 10)}
	ctx, cancel := context.WithCancel(t.Context())
	processes := backend.New(ctx, map[string]backend.Config{"web": {
		Command: []string{"sh", "-c", script, "sh", "$(HPAD_INDEX):$(PORT)"}, Dir: r.dir, StopSignal: "SIGTERM", StopTimeout: stopTimeout,
	}}, os.Stdout)
	r.stop = func() { cancel(); processes.Wait() }
	t.Cleanup(r.stop)
	pool, err := processes.Pool("web")
	if err != nil {
		t.Fatal(err)
	}
	r.pool = pool
	r.Target = process.New(pool, &headroom.Guard{}, 1, r)
	return r
}

func (r *rig) observe() targets.State {
	r.t.Helper()
	state, err := r.Observe(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return state
}

func (r *rig) scale(count int) {
	r.t.Helper()
	if _, err := r.Scale(r.t.Context(), targets.Request{Count: count, Version: r.observe().Version}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waiting for %s: the state is %+v, and the log %q", what, r.observe(), r.log())
		}
	}
}

// log returns the lines that the script wrote to the file log.
func (r *rig) log() []string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "log"))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (r *rig) awaitLines(n int) []string {
	r.t.Helper()
	r.await(fmt.Sprint(n, " lines"), func() bool { return len(r.log()) >= n })
	return r.log()
}

func TestItKeepsTheTargetContract(t *testing.T) {
	t.Parallel()
	r := open(t, t.TempDir(), "exec sleep 999", time.Minute)
	replicas := func() string { return fmt.Sprint(r.pool.Replicas()) }
	if err := targettest.Check(t.Context(), targettest.Subject{Target: r, Peek: replicas}); err != nil {
		t.Error(err)
	}
}

func TestAPoolThatIsOnlyObservedStartsNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	r := open(t, t.TempDir(), "exec sleep 999", time.Minute)
	state := r.observe()
	if state.Count != 1 || !state.Replicas[0].Ready || state.Notes[0].Reason != "NotStarted" {
		t.Errorf("got %+v, want one ready stand-in and a note", state)
	}
	if replicas, _ := r.pool.Replicas(); len(replicas) > 0 {
		t.Errorf("it started %+v", replicas)
	}
}

func TestACopyThatHasJustCrashedGoesFirst(t *testing.T) {
	r := start(t, `echo $HPAD_INDEX >> log; mkdir crashed 2>/dev/null && exit 1; exec sleep 999`, time.Minute)
	r.awaitLines(2)
	r.scale(2)
	r.await("both to run", func() bool {
		return !slices.ContainsFunc(r.observe().Replicas, func(r scaler.Replica) bool { return !r.Ready })
	})
	r.scale(1)
	r.await("the stop", func() bool { return len(r.observe().Replicas) == 1 })
	if kept := r.observe().Replicas[0].ID; kept != "web-1" {
		t.Errorf("%s was kept", kept)
	}
}

func TestEachCopyHasItsIndexAndAPort(t *testing.T) {
	r := start(t, `echo $1 $HPAD_INDEX:$PORT >> log; exec sleep 999`, time.Minute)
	r.scale(3)
	lines := slices.Sorted(slices.Values(r.awaitLines(3)))
	r.await("three running", func() bool {
		return !slices.ContainsFunc(r.observe().Replicas, func(r scaler.Replica) bool { return !r.Ready })
	})
	ports := map[string]bool{}
	for i, replica := range r.observe().Replicas {
		port := strings.TrimPrefix(replica.Addresses[0], "127.0.0.1:")
		if want := fmt.Sprintf("%d:%s %[1]d:%[2]s", i, port); lines[i] != want || ports[port] {
			t.Errorf("got %q, want %q with a port of its own", lines[i], want)
		}
		ports[port] = true
	}
}

func TestACopyThatDiesIsRestartedEverMoreSlowly(t *testing.T) {
	began := time.Now()
	r := start(t, `echo start >> log; exit 3`, time.Minute)
	r.awaitLines(4)
	if took := time.Since(began); took < 3500*time.Millisecond {
		t.Errorf("three restarts took %s, want delays of 0.5, 1 and 2 s", took)
	}
	r.await("the back-off", func() bool { return r.observe().Replicas[0].State == scaler.Pending })
	if state := r.observe(); state.Count != 1 || len(state.Notes) != 1 || !strings.Contains(state.Notes[0].Message, "exit status 3") {
		t.Errorf("got %+v, want a count of 1 and a note with the exit status", state)
	}
}

func TestAStopWaitsForTheWholeGroupAndDelaysNoScaleUp(t *testing.T) {
	// The outer shell dies of the signal at once. The inner one drains.
	r := start(t, `sh -c 'trap "until test -e go; do sleep 0.05; done; echo drained >> log; exit" TERM; echo up >> log; while :; do sleep 0.05; done' 2>/dev/null; true`, time.Minute)
	r.scale(2)
	r.awaitLines(2)
	r.scale(1)
	r.scale(2)
	r.awaitLines(3)
	if stopping := r.observe().Replicas[1]; stopping.ID != "web-1" || stopping.State != scaler.Stopping {
		t.Errorf("got %+v, want web-1 still stopping", stopping)
	}
	if err := os.WriteFile(filepath.Join(r.dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.stop()
	if got := strings.Join(r.log(), " "); got != "up up up drained drained drained" || len(r.warnings) > 0 {
		t.Errorf("got %q and %d warnings, want each copy drained and none", got, len(r.warnings))
	}
}

func TestACopyThatIgnoresTheSignalIsKilledAndReported(t *testing.T) {
	r := start(t, `trap "" TERM; echo up >> log; sleep 999`, 200*time.Millisecond)
	r.awaitLines(1)
	r.stop()
	if len(r.warnings) != 1 || !strings.HasPrefix(<-r.warnings, "ForcedKill: web-0 was killed") {
		t.Error("want one warning of the forced kill")
	}
}

func TestACommandThatMakesItselfAGroupLeaderIsStillStoppedWhole(t *testing.T) {
	if _, err := exec.LookPath("timeout"); err != nil {
		t.Skip(err)
	}
	r := start(t, `exec timeout 999 sh -c 'trap "trap \"\" TERM; sleep 0.2; echo drained >> log; exit" TERM; echo up >> log; while :; do sleep 0.05; done' 2>/dev/null`, time.Minute)
	r.awaitLines(1)
	r.stop()
	if got := r.log(); !slices.Contains(got, "drained") {
		t.Errorf("got %q, want the inner shell to have drained", got)
	}
}
