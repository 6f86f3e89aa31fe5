//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	hpadapi "hpad/internal/server/api"
)

// awaitOutput waits for a client command to print all of the words.
func (a *agent) awaitOutput(command string, words ...string) {
	a.t.Helper()
	lab.Await(a.t, "hpad "+command, func() error {
		out, err := lab.Output(nil, strings.Fields("hpad "+command+" --address "+a.client.Address)...)
		if err == nil && !hasAll(out, words...) {
			return fmt.Errorf("want %q in\n%s", words, out)
		}
		return err
	})
}

func startProcessAgent(t *testing.T, policy string, flags ...string) *agent {
	t.Helper()
	return startAgent(t, nil, policy, append(flags, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))...)
}

// constantAgent follows a queue of a fixed length, which takes one replica for each 10.
func constantAgent(t *testing.T, length int, edits ...string) *agent {
	t.Helper()
	text := policy("Process", "web", constantQueue(length))
	return startProcessAgent(t, strings.NewReplacer(edits...).Replace(text), "--prometheus", lab.OwnPrometheus(t, "").URL)
}

// troubles has, under each heading of the troubleshooting page, how to provoke it and what describe must say.
var troubles = map[string]func(*testing.T){
	"No request": func(t *testing.T) {
		p := upProject(t, idleService)
		startAgent(t, p.docker.Env(), p.policy("")).
			awaitOutput("describe", "cpu: <unknown>/80%", "FailedGetResourceMetric", `"web" has no cpu request`, "deploy.resources.reservations")
	},
	"Replicas that are not ready": func(t *testing.T) {
		p := newProject(t, idleService+"    healthcheck: {test: [CMD, test, -e, /well], interval: 1s, retries: 1}\n")
		p.compose("up", "--detach", "--scale", "web=3")
		p.shellIn(1, "touch /well")
		a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 3\n"+steadyMemory))
		a.awaitOutput("get", " 1/3 ")
		a.awaitOutput("describe", "UnreadyReplicas", "only 1 of 3 replicas are ready", p.container(2))
		a.awaitLog("[WARN]", "replicas are not ready")
	},
	"Nomad's stats are off": func(t *testing.T) {
		j := runJob(t, lab.OwnNomad(t, lab.NomadOptions{}), workloadTask)
		a := startAgent(t, j.nomad.Env(), j.policy(""))
		a.awaitOutput("describe", "FailedGetResourceMetric", "publish_allocation_metrics = true")
		a.awaitOutput("top", "<unknown>", "publish_allocation_metrics = true")
	},
	"An empty query": func(t *testing.T) {
		startProcessAgent(t, policy("Process", "web", queueMetric), "--prometheus", lab.OwnPrometheus(t, "").URL).
			awaitOutput("describe", "FailedGetExternalMetric", "the result is empty", "the query is: sum(queue)")
	},
	"Prometheus is down": func(t *testing.T) {
		q := newQueue(t, "10")
		a := startProcessAgent(t, policy("Process", "web", queueMetric), "--prometheus", q.URL)
		a.awaitOutput("describe", "ValidMetricFound")
		_ = q.Stop(syscall.SIGKILL)
		a.awaitOutput("describe", "FailedGetExternalMetric", "the Prometheus server does not answer", strings.TrimPrefix(q.URL, "http://"))
		mentions(t, a.get("/healthz"), "ok")
	},
	"A missing job": func(t *testing.T) {
		startAgent(t, lab.SharedNomad(t).Env(), policy("NomadGroup", "missing/web", "")).
			awaitOutput("describe", "FailedGetScale", `job "missing" in namespace "default": not found`, "nomad job status")
	},
	"An open deployment": func(t *testing.T) {
		health, q := newClinic(t), newQueue(t, "10")
		j := runJob(t, lab.SharedNomad(t), quickUpdate+workloadTask+health.service("nomad"))
		a := startAgent(t, append(j.nomad.Env(), "HPAD_NOMAD__BYPASS_DEPLOYMENTS=false"), j.policy(queueMetric), "--prometheus", q.URL)
		awaitEqual(t, "the first deployment", j.deploymentStatus, api.DeploymentStatusSuccessful)
		health.sicken(0)
		a.awaitReadiness("false")
		q.set("20")
		a.awaitLog("scaled:")
		q.set("30")
		a.awaitOutput("describe", "ScaleDeferred", "waiting to scale from 2 to 3", "DeploymentBlocked", "is not ready: "+j.name+".web[0]")
	},
	"No capacity": func(t *testing.T) {
		// The node has 200,000 MB.
		j := runJob(t, lab.OwnNomad(t, lab.NomadOptions{}), quickUpdate+strings.NewReplacer("memory = 100", "memory = 150000", "memory_max = 1000", "").Replace(workloadTask))
		a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 3"))
		a.awaitOutput("describe", "ReplicasPlaced", "NoRoom", `2 of 3 replicas wait for room in node pool "default", where memory ran out on 1 node`)
		a.awaitOutput("events", "Warning", "NoRoom")
		mentions(t, a.get("/metrics"), `hpad_waiting_replicas{node_pool="default"} 2`, `hpad_waiting_cpu_mhz{node_pool="default"} 40`,
			fmt.Sprintf(`hpad_waiting_memory_bytes{node_pool="default"} %g`, float64(2*150000<<20)))
	},
	"At the maximum": func(t *testing.T) {
		constantAgent(t, 90).awaitOutput("describe", "TooManyReplicas", "wants 9", "maxReplicas allows no more than 4")
	},
	"Held by a window": func(t *testing.T) {
		constantAgent(t, 10, "max_replicas", "min_replicas = 3\nmax_replicas", "seconds = 2", "seconds = 300").
			awaitOutput("describe", "ScaleDownStabilized", "wants 1", "the 300 s window holds 3 until ")
	},
	"Held by a rate limit": func(t *testing.T) {
		constantAgent(t, 40, "scale_down {", "scale_up {\npolicy \"Pods\" {\nvalue = 1\nperiod_seconds = 600\n}\n}\nscale_down {").
			awaitOutput("describe", "ScaleUpLimit", "wants 4", "scaleUp policy Pods 1 per 600 s allows no more than 2 until ")
	},
	"A forecast that is not used": func(t *testing.T) {
		constantAgent(t, 20, "max_replicas", "forecast { query = \"sum(nothing)\" }\nmax_replicas").
			awaitOutput("describe", "TooLittleHistory: it has learned from 0s of demand, and needs 2h", "FailedLoadPast", "the query has no result in the whole range")
	},
	"A typo on reload": func(t *testing.T) {
		dir, good := lab.Dir(t), policy("Process", "web", "min_replicas = 2")
		a := startAgentWith(t, nil, "-f", lab.Write(t, dir, "web.hcl", good), "-c", lab.Write(t, dir, "hpad.yaml", sleeper))
		a.awaitReady(2)
		lab.Write(t, dir, "web.hcl", strings.Replace(good, "max_replicas", "max_replics", 1))
		a.awaitOutput("describe", "FailedReload", "web.hcl:3:3", `did you mean "max_replicas"?`, "the last good policy goes on")
	},
}

func TestDescribeNamesTheCauseOfEachTrouble(t *testing.T) {
	t.Parallel()
	var headings []string
	for _, match := range regexp.MustCompile(`(?m)^## (.*)$`).FindAllStringSubmatch(readFile(t, "../docs/guides/troubleshooting.md"), -1) {
		headings = append(headings, match[1])
	}
	equal(t, "the page's headings", fmt.Sprint(slices.Sorted(slices.Values(headings))), fmt.Sprint(slices.Sorted(maps.Keys(troubles))))
	for heading, provoke := range troubles {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			provoke(t)
		})
	}
}

func TestOperatorCommandsOnNomad(t *testing.T) {
	t.Parallel()
	j := runJob(t, lab.SharedNomad(t), quickUpdate+workloadTask)
	j.set(load{mebibytes: 50})
	address := fmt.Sprintf("127.0.0.1:%d", lab.Port())
	a := &agent{lab.Start(t, j.nomad.Env(), "hpad", "autoscale", "NomadGroup/"+j.name+"/web", "--cpu-percent", "5000", "--min", "1", "--max", "2",
		"--listen", address, "--sync-period", "1s"), t, hpadapi.Client{Address: address}}
	t.Cleanup(func() { _ = a.Stop(syscall.SIGTERM) })
	a.awaitReady(1)
	a.awaitOutput("top", j.name+".web[0]", "app", "100Mi")

	awaitEqual(t, "the deployment", j.deploymentStatus, api.DeploymentStatusSuccessful)
	j.nomad.Run(t, "job", "scale", "-detach", j.name, "web", "4")
	a.awaitOutput("events", "SuccessfulRescale", "New size: 2, from 4", "`hpad pause web --replicas 4`")
	_, err := lab.Output(nil, "hpad", "pause", "web", "--replicas", "4", "--address", address)
	lab.Must(t, err)
	awaitEqual(t, "the replicas", j.running, 4)
	a.awaitOutput("get", "4 (paused at 4)")
}
