//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/metric/headroom"
)

// hostWith returns the variable that shows an agent a host of so much memory, all of it available.
// The real figure moves with the other tests.
func hostWith(t *testing.T, mebibytes int) string {
	t.Helper()
	figures := fmt.Sprintf("MemTotal: %d kB\nMemFree: %[1]d kB\nMemAvailable: %[1]d kB\n", mebibytes<<10)
	return "HOST_PROC=" + filepath.Dir(lab.Write(t, lab.Dir(t), "meminfo", figures))
}

func (a *agent) awaitNoRoom(count int, words ...string) {
	a.t.Helper()
	a.awaitReady(count)
	a.awaitOutput("describe", append(words, "ReplicasPlaced", "NoRoom", "ScaleDeferred", fmt.Sprint(4-count, " more replicas wait for room on the host"), "memory_reserve")...)
	equal(a.t, "the count, some syncs later", *a.awaitSyncs(3).CurrentReplicas, count)
	equal(a.t, "errors", a.linesWith("[ERROR]"), 0)
}

func TestComposeLeavesTheHostItsReserve(t *testing.T) {
	t.Parallel()
	host, err := headroom.ThisHost()
	lab.Must(t, err)
	// Two such limits fit and three do not, whatever the other tests take.
	limit := host.Available * 2 / 5 >> 20
	for name, env := range map[string]string{"on this host": "HOST_PROC=", "on another": hostWith(t, 1)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reserve := int64(1)
			if name == "on another" {
				reserve += (host.Total - host.Available) >> 20 // only containers' use is known there
			}
			p := upProject(t, idleService+fmt.Sprintf("    mem_limit: %dm\n", limit))
			startAgent(t, append(p.docker.Env(), env, fmt.Sprintf("HPAD_MEMORY_RESERVE=%dMi", reserve)), p.policy(constantQueue(40)), "--prometheus", lab.OwnPrometheus(t, "").URL).
				awaitNoRoom(2, fmt.Sprintf("a new one takes %dMi (its limit)", limit))
		})
	}
}

func TestProcessesLeaveTheHostItsReserve(t *testing.T) {
	t.Parallel()
	c, q := newControl(t), newQueue(t, "10")
	c.set(load{mebibytes: 100})
	config := lab.Write(t, lab.Dir(t), "hpad.yaml", fmt.Sprintf("memory_reserve: 90%%\nprocess: {web: {command: [workload, %q]}}", c.dir))
	a := startAgent(t, []string{hostWith(t, 900)}, policy("Process", "web", queueMetric), "-c", config, "--prometheus", q.URL)
	a.awaitOutput("top", " 10")
	q.set("40")
	a.awaitNoRoom(1, "900Mi is available, 810Mi is reserved", "as the largest uses")
}
