//go:build e2e

// Package e2e runs the built binary, and each driver, against real servers. Run it with `make e2e`.
package e2e

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/server/api"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/scaler"
)

// policy writes an HCL policy named web that scales down without delay. More is added to its body.
func policy(kind, name, more string) string {
	return fmt.Sprintf(`hpa "web" {
  target %q { name = %q }
  max_replicas = 4
  behavior {
    scale_down { stabilization_window_seconds = 2 }
  }
  %s
}`, kind, name, more)
}

// Metrics for tests that are about something else.
const (
	steadyMemory = `metric "Resource" "memory" { average_value = "1Ti" }`
	queueMetric  = `metric "External" "queue" {
    query         = "sum(queue)"
    average_value = 10
  }`
)

// constantQueue takes one replica for each 10.
func constantQueue(length int) string {
	return strings.Replace(queueMetric, "sum(queue)", fmt.Sprint(length), 1)
}

// agent is a running hpad.
type agent struct {
	*lab.Daemon
	t      *testing.T
	client api.Client
}

// startAgent runs one policy each second. Its text is YAML if it starts with apiVersion, and otherwise HCL.
func startAgent(t *testing.T, env []string, policy string, flags ...string) *agent {
	t.Helper()
	name := "policy.hcl"
	if strings.HasPrefix(policy, "apiVersion") {
		name = "policy.yaml"
	}
	return startAgentWith(t, env, append([]string{"-f", lab.Write(t, lab.Dir(t), name, policy)}, flags...)...)
}

func startAgentWith(t *testing.T, env []string, flags ...string) *agent {
	t.Helper()
	lab.Require(t, "hpad")
	address := fmt.Sprintf("127.0.0.1:%d", lab.Port())
	args := append([]string{"hpad", "agent", "--listen", address, "--sync-period", "1s"}, flags...)
	// The servers are shared, so an agent looks for policies only where its test says.
	// It also has a default state folder of its own, unless its test shares one.
	env = append([]string{"HPAD_NOMAD__DISCOVER=false", "HPAD_DOCKER__DISCOVER=false", "XDG_STATE_HOME=" + lab.Dir(t)}, env...)
	a := &agent{lab.Start(t, env, args...), t, api.Client{Address: address}}
	t.Cleanup(func() {
		if err := a.Stop(syscall.SIGTERM); err != nil {
			t.Errorf("stopping the agent: %v", err)
		}
		if t.Failed() {
			log := a.Log()
			t.Logf("the end of the agent's log:\n%s", log[max(len(log)-20_000, 0):])
		}
	})
	return a
}

// await waits until the status of the agent's first policy passes check, and returns it.
func (a *agent) await(what string, check func(status.Status) bool) (last status.Status) {
	a.t.Helper()
	lab.Await(a.t, what, func() error {
		objects, err := a.client.Policies(context.Background())
		if err != nil || len(objects) == 0 {
			return fmt.Errorf("%d policies: %w", len(objects), err)
		}
		if last = objects[0].Status; !check(last) {
			return fmt.Errorf("the status is %+v", last)
		}
		return nil
	})
	return last
}

// awaitCondition waits for a condition with the reason, whose message has all of the words.
func (a *agent) awaitCondition(reason scaler.Reason, words ...string) {
	a.t.Helper()
	a.await(fmt.Sprintf("%s with %q", reason, words), func(s status.Status) bool {
		return slices.ContainsFunc(s.Conditions, func(c status.Condition) bool { return c.Reason == reason && hasAll(c.Message, words...) })
	})
}

// awaitReady waits until the target has count ready replicas, and no others.
func (a *agent) awaitReady(count int) {
	a.t.Helper()
	a.await(fmt.Sprintf("%d ready replicas", count), func(s status.Status) bool {
		unready := slices.ContainsFunc(s.Hpad.Replicas, func(r status.Replica) bool { return !r.Ready })
		return s.CurrentReplicas != nil && *s.CurrentReplicas == count && len(s.Hpad.Replicas) == count && !unready
	})
}

// awaitSyncs lets some syncs pass, for a test of what must not happen.
func (a *agent) awaitSyncs(n int) (last status.Status) {
	a.t.Helper()
	for range n + 1 {
		last = a.await("a sync", func(s status.Status) bool { return s.Hpad.LastSyncTime.After(last.Hpad.LastSyncTime) })
	}
	return last
}

// awaitLog waits for one line that has all of the words.
func (a *agent) awaitLog(words ...string) {
	a.t.Helper()
	lab.Await(a.t, "a log line", func() error {
		if a.linesWith(words...) == 0 {
			return fmt.Errorf("none has %q", words)
		}
		return nil
	})
}

func (a *agent) linesWith(words ...string) (count int) {
	for line := range strings.Lines(a.Log()) {
		if hasAll(line, words...) {
			count++
		}
	}
	return count
}

// awaitAverages waits until each metric's average is within 10% of what is wanted, and stays there for three syncs.
func (a *agent) awaitAverages(wanted ...scaler.Milli) {
	a.t.Helper()
	var last status.Status
	syncs := 0
	a.await(fmt.Sprintf("averages near %v", wanted), func(s status.Status) bool {
		if s.Hpad.LastSyncTime.After(last.Hpad.LastSyncTime) {
			last, syncs = s, syncs+1
		}
		for i, want := range wanted {
			if got := s.CurrentMetrics[i].Current().AverageValue; got == nil || math.Abs(float64(got.Milli())/float64(want)-1) > 0.1 {
				syncs = 0
			}
		}
		return syncs >= 3
	})
	a.t.Logf("wanted %v, measured: %s", wanted, strings.Join(last.Hpad.Decision[:len(wanted)], "; "))
}

// example returns the first of a page's examples whose fence has exactly these words.
func example(t *testing.T, page, fence string) string {
	t.Helper()
	return regexp.MustCompile("(?ms)^```" + fence + "\n(.*?)^```$").FindStringSubmatch(readFile(t, "../docs/"+page))[1]
}

func hasAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

const mebibyte scaler.Milli = 1000 << 20

// control is the folder through which a test loads the workload program.
type control struct {
	t   *testing.T
	dir string
}

// load is the total over all replicas.
type load struct{ millicores, mebibytes, requests int }

func newControl(t *testing.T) control {
	t.Helper()
	c := control{t, lab.Dir(t)}
	c.set(load{})
	return c
}

func (c control) set(l load) {
	c.t.Helper()
	lab.Write(c.t, c.dir, "load", fmt.Sprintln(l.millicores, l.mebibytes, l.requests))
}

// queue is a gauge named queue, and a real Prometheus that scrapes it.
type queue struct {
	*lab.Prometheus
	length atomic.Pointer[string]
}

func newQueue(t *testing.T, length string) *queue {
	t.Helper()
	q := &queue{}
	q.set(length)
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if length := *q.length.Load(); length != "" {
			fmt.Fprintf(w, "queue %s\n", length)
		}
	}))
	t.Cleanup(exporter.Close)
	q.Prometheus = lab.OwnPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: queue, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr()))
	return q
}

// set takes the gauge's text, and "" to make the series vanish.
func (q *queue) set(length string) { q.length.Store(&length) }

// warnings collects what a driver reports in the background.
type warnings chan string

func (warnings) SaveRemovals(context.Context, []state.PendingRemoval) {}
func (warnings) Wake()                                                {}
func (w warnings) Warn(reason, message string)                        { w <- reason + ": " + message }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func awaitEqual[T comparable](t *testing.T, what string, get func() T, want T) {
	t.Helper()
	lab.Await(t, what, func() error {
		if got := get(); got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}
