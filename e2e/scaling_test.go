//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
)

// subject is the workload program on one backend, with requests of 100m of CPU and 100Mi.
type subject struct {
	control
	env     []string
	policy  func(more string) string
	running func() int
}

// onEachBackend runs a test on Nomad, with its default update block, and on Compose.
func onEachBackend(t *testing.T, test func(*testing.T, subject)) {
	t.Run("nomad", func(t *testing.T) {
		t.Parallel()
		j := runNomadSubject(t)
		test(t, subject{j.control, j.nomad.Env(), j.policy, j.running})
	})
	t.Run("compose", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, composeSubject)
		test(t, subject{p.control, p.docker.Env(), p.policy, p.running})
	})
}

const composeSubject = workloadService + "    ports: ['8080']\n    deploy: {resources: {reservations: {cpus: '0.1', memory: 100M}}}\n"

func runNomadSubject(t *testing.T) *job {
	t.Helper()
	nomad := lab.SharedNomad(t)
	return runJob(t, nomad, strings.Replace(workloadTask, "cpu    = 20", fmt.Sprintf("cpu = %d", coreMHz(t, nomad)/10), 1))
}

func coreMHz(t *testing.T, nomad *lab.Nomad) int {
	t.Helper()
	nodes, _, err := nomad.API.Nodes().List(nil)
	lab.Must(t, err)
	node, _, err := nomad.API.Nodes().Info(nodes[0].ID, nil)
	lab.Must(t, err)
	return int(node.NodeResources.Cpu.CpuShares) / int(node.NodeResources.Cpu.TotalCpuCores)
}

// upAndDown checks that a load takes the subject to three replicas, and its end back to one.
// The backend's own count is the witness. The agent's trace must then replay to the same decisions.
func upAndDown(t *testing.T, s subject, metric string, raise, drop func(), flags ...string) {
	t.Helper()
	traces := lab.Dir(t)
	a := startAgent(t, s.env, s.policy(metric), append(flags, "--record", traces)...)
	a.awaitCondition(scaler.ValidMetricFound)
	raise()
	awaitEqual(t, "replicas under load", s.running, 3)
	a.awaitReady(3)
	drop()
	awaitEqual(t, "replicas after the load", s.running, 1)

	lab.Must(t, a.Stop(syscall.SIGTERM))
	equal(t, "replicas after the agent stopped", s.running(), 1)
	equal(t, "errors logged", a.linesWith("[ERROR]"), 0)
	replayed, err := lab.Output(nil, "hpad", "replay", filepath.Join(traces, "default.web.jsonl"))
	lab.Must(t, err)
	writes := 0
	for line := range strings.Lines(replayed) {
		if strings.Contains(line, " -> ") && !strings.Contains(line, "waiting to scale") {
			writes++
		}
	}
	equal(t, "writes in the replay", writes, a.linesWith("scaled:"))
}

func TestCPULoadScalesUpAndDown(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, s subject) {
		upAndDown(t, s, `metric "Resource" "cpu" { average_utilization = 80 }`,
			func() { s.set(load{millicores: 200}) }, func() { s.set(load{}) })
	})
}

func TestMemoryUseScalesUpAndDown(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, s subject) {
		upAndDown(t, s, `metric "Resource" "memory" { average_utilization = 80 }`,
			func() { s.set(load{mebibytes: 180}) }, func() { s.set(load{}) })
	})
}

func TestPromQLValueScalesUpAndDown(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, s subject) {
		q := newQueue(t, "5")
		upAndDown(t, s, queueMetric, func() { q.set("30") }, func() { q.set("0") }, "--prometheus", q.URL)
	})
}

// observeOnly has targets too high for anything to scale.
const observeOnly = `metric "Resource" "cpu" { average_utilization = 100000 }
  metric "Resource" "memory" { average_utilization = 100000 }`

// It runs alone: a workload that other tests starve of CPU is no longer a known one.
func TestUsageAgreesWithAKnownWorkload(t *testing.T) {
	known := load{millicores: 200, mebibytes: 200}
	check := func(t *testing.T, a *agent) {
		t.Helper()
		a.awaitAverages(200, 200*mebibyte)
		a.await("200% of each request", func(s status.Status) bool {
			cpu, memory := s.CurrentMetrics[0].Current().AverageUtilization, s.CurrentMetrics[1].Current().AverageUtilization
			return cpu != nil && memory != nil && 180 <= min(*cpu, *memory) && max(*cpu, *memory) <= 220
		})
	}
	onEachBackend(t, func(t *testing.T, s subject) {
		s.set(known)
		check(t, startAgent(t, s.env, s.policy(observeOnly)))
	})
	t.Run("nomad with docker", func(t *testing.T) {
		t.Parallel()
		nomad := lab.SharedNomad(t)
		j := runJob(t, nomad, fmt.Sprintf(`task "app" {
  driver = "docker"
  config {
    image   = %q
    args    = ["sh", "-c", "dd if=/dev/zero of=/cached bs=1M count=100 conv=fsync; exec workload /control"]
    volumes = ["CONTROL:/control"]
  }
  resources {
    cpu    = %d
    memory = 100
    memory_max = 1000
  }
}`, lab.Image, coreMHz(t, nomad)/10))
		j.set(known)
		// At this period the rate is also sampled between syncs.
		check(t, startAgent(t, nomad.Env(), j.policy(observeOnly), "--sync-period", "5s"))
	})
	t.Run("compose with file cache", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, composeSubject)
		p.shellIn(1, "dd if=/dev/zero of=/cached bs=1M count=100 conv=fsync")
		p.set(load{mebibytes: 200})
		startAgent(t, p.docker.Env(), p.policy(steadyMemory)).awaitAverages(200 * mebibyte)
	})
	t.Run("process", func(t *testing.T) {
		t.Parallel()
		c := newControl(t)
		c.set(known)
		// The shell stays, so the work is that of a grandchild.
		config := lab.Write(t, lab.Dir(t), "hpad.yaml", fmt.Sprintf(
			`process: {web: {command: [sh, -c, "workload %s; true"], requests: {cpu: 100m, memory: 100Mi}}}`, c.dir))
		check(t, startAgent(t, nil, policy("Process", "web", observeOnly), "-c", config))
	})
}
