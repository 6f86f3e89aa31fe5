//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
)

// knownLoad is little enough CPU for a busy host to have it to spare.
var knownLoad = load{millicores: 100, mebibytes: 100}

func TestRecommendedRequestsSurviveARestartAndAreAccepted(t *testing.T) {
	t.Parallel()
	t.Run("Nomad", func(t *testing.T) {
		t.Parallel()
		requireExactMemory(t)
		j := newJob(t, lab.SharedNomad(t))
		j.set(knownLoad)
		const task = `task "app" {
  driver = "raw_exec"
  config {
    command = "WORKLOAD"
    args    = ["CONTROL"]
  }
`
		submit := func(tasks string) { j.submit("group \"web\" {\n" + noDeployments + tasks + "}") }
		submit(task + "resources {\ncpu = 20\nmemory = 400\n}\n}\n")
		nodes, _, err := j.nomad.API.Nodes().List(nil)
		lab.Must(t, err)
		node, _, err := j.nomad.API.Nodes().Info(nodes[0].ID, nil)
		lab.Must(t, err)
		coreMHz := float64(node.NodeResources.Cpu.CpuShares) / float64(node.NodeResources.Cpu.TotalCpuCores)

		a, r := learnAndRestart(t, j.nomad.Env(), j.policy, "MHz", coreMHz/1000)
		equal(t, "the request in the job", *r.Containers[0].CPU.Request, 20)
		submit(strings.Replace(r.Snippet, "task \"app\" {\n", task, 1))
		a.awaitRequests(r)
	})
	t.Run("Compose", func(t *testing.T) {
		t.Parallel()
		// The policy has no use for the CPU label, and the snippet must set it all the same: it overrules a reservation.
		p := newProject(t, workloadService+"    labels: {hpad.requests.cpu: 900m}\n    deploy: {resources: {reservations: {memory: 400M}}}\n")
		p.set(knownLoad)
		p.compose("up", "--detach")

		a, r := learnAndRestart(t, p.docker.Env(), p.policy, "m", 1)
		p.compose("-f", lab.Write(t, lab.Dir(t), "requests.yaml", r.Snippet), "up", "--detach", "--timeout", "0")
		equal(t, "the engine's reservation", p.inspect(1, "{{.HostConfig.MemoryReservation}}"), fmt.Sprint(int(r.Containers[0].Memory.Recommended)<<20))
		a.awaitRequests(r)
	})
}

// learnAndRestart returns an agent that measures nothing, and what it advises from the data of an earlier one.
func learnAndRestart(t *testing.T, env []string, policy func(string) string, unit sizing.Unit, perMillicore float64) (*agent, sizing.Recommendation) {
	t.Helper()
	dir := lab.Dir(t)
	first := startAgent(t, env, policy(`metric "Resource" "memory" { average_utilization = 80 }`), "--state-dir", dir)
	before := first.awaitRecommendation("the known load", func(c sizing.Container) bool {
		return c.CPU.Samples >= 5 && c.CPU.Used >= 0.8*perMillicore*float64(knownLoad.millicores) && c.Memory.Used >= float64(knownLoad.mebibytes)
	})
	cpu, memory := before.Containers[0].CPU, before.Containers[0].Memory
	t.Logf("%+v was measured as %s and %s", knownLoad, cpu.Unit.Format(cpu.Used), memory.Unit.Format(memory.Used))
	// Of so few samples the percentile is the highest, and a starved workload catches up in bursts.
	if cpu.Unit != unit || cpu.Used > 1.8*perMillicore*float64(knownLoad.millicores) || memory.Used > 1.3*float64(knownLoad.mebibytes) {
		t.Errorf("got %+v and %+v", *cpu, *memory)
	}
	equal(t, "the value that keeps 80% of 400Mi", before.Warnings[0].AverageValue.String(), "320Mi")
	lab.Must(t, first.Stop(syscall.SIGTERM))

	second := startAgent(t, env, policy(queueMetric), "--state-dir", dir)
	after := second.awaitRecommendation("the stored data", func(c sizing.Container) bool { return c.CPU.Samples >= cpu.Samples })
	printed, err := lab.Output(nil, "hpad", "recommend", "--address", second.client.Address)
	if err != nil || !hasAll(printed+"\n", after.Snippet, "No new data", "Too little data") {
		t.Errorf("the command printed\n%s\n%v", printed, err)
	}
	return second, after
}

// awaitRecommendation waits for a container that has advice and a request for both resources, and passes check.
func (a *agent) awaitRecommendation(what string, check func(sizing.Container) bool) (r sizing.Recommendation) {
	a.t.Helper()
	lab.Await(a.t, what, func() (err error) {
		if r, err = a.client.Recommendation(a.t.Context(), manifest.Key{Namespace: manifest.DefaultNamespace, Name: "web"}); err != nil {
			return err
		}
		for _, c := range r.Containers {
			if c.CPU != nil && c.CPU.Request != nil && c.Memory != nil && c.Memory.Request != nil && check(c) {
				return nil
			}
		}
		var shown strings.Builder
		_ = manifest.WriteJSON(&shown, r)
		return fmt.Errorf("got %s", &shown)
	})
	return r
}

// awaitRequests waits until a running replica has the requests that were recommended.
func (a *agent) awaitRequests(r sizing.Recommendation) {
	a.t.Helper()
	a.awaitRecommendation("the pasted requests", func(c sizing.Container) bool {
		return *c.CPU.Request == r.Containers[0].CPU.Recommended && *c.Memory.Request == r.Containers[0].Memory.Recommended
	})
}
