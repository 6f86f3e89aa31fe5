//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
)

// Its CPU is always over the target or unmeasured, and no step up is allowed. So only the activation can move it.
const (
	sleepyHCL = `min_replicas = 0
activation { idle_seconds = 2 }
metric "Resource" "cpu" { average_value = "1m" }
` + redisMetric
	sleepyComposeKey = `    x-hpa:
      minReplicas: 0
      maxReplicas: 4
      activation: {idleSeconds: 2}
      behavior: {scaleUp: {selectPolicy: Disabled}}
      metrics:
        - {type: External, external: {metric: {name: jobs, source: redis}, target: {type: AverageValue, averageValue: 1}}}
`
)

func withNoStepUp(policy string) string {
	return strings.Replace(policy, "behavior {", "behavior {\nscale_up { select_policy = \"Disabled\" }", 1)
}

func (a *agent) awaitCount(count int) {
	a.t.Helper()
	a.await(fmt.Sprint("a count of ", count), func(s status.Status) bool { return s.CurrentReplicas != nil && *s.CurrentReplicas == count })
}

func TestAWorkloadSleepsAndWakesAcrossARestart(t *testing.T) {
	t.Parallel()
	// Each returns the agent, and a way for a person to set the count to 0, if there is one.
	for name, start := range map[string]func(t *testing.T, flags ...string) (*agent, func()){
		"process": func(t *testing.T, flags ...string) (*agent, func()) { //nolint:unparam // the table fixes its type
			return startProcessAgent(t, withNoStepUp(policy("Process", "web", sleepyHCL)), flags...), nil
		},
		"nomad": func(t *testing.T, flags ...string) (*agent, func()) {
			j := runJob(t, lab.SharedNomad(t), noDeployments+workloadTask)
			return startAgent(t, j.nomad.Env(), withNoStepUp(j.policy(sleepyHCL)), flags...), func() { j.nomad.Run(t, "job", "scale", "-detach", j.name, "web", "0") }
		},
		"compose, with its policy in the file": func(t *testing.T, flags ...string) (*agent, func()) {
			p := upProject(t, idleService+sleepyComposeKey)
			return startAgentWith(t, append(p.docker.Env(), "HPAD_DOCKER__DISCOVER=true", "HPAD_DOCKER__PROJECTS=["+p.name+"]"), flags...), func() { p.compose("stop") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			queue, traces := lab.OwnRedis(t), lab.Dir(t)
			a, setToZero := start(t, "--redis", queue.URL, "--state-dir", lab.Dir(t), "--record", traces)
			a.awaitReady(0)
			a.awaitOutput("describe", "the workload sleeps until a metric is above")
			_ = a.Stop(syscall.SIGKILL)
			queue.Run(t, "RPUSH jobs a")
			a.Restart(t)
			a.awaitReady(1)

			// The first sync that had the job wrote, and the replay agrees.
			files, _ := filepath.Glob(traces + "/*")
			replay, err := lab.Output(nil, "hpad", "replay", files[0], "-o", "json")
			lab.Must(t, err)
			equal(t, "syncs that woke it", strings.Count(replay, "so the workload wakes"), 1)
			if setToZero != nil {
				setToZero()
				a.awaitCount(0)
				a.awaitCondition(scaler.ScalingDisabled)
				equal(t, "the count that a person set", *a.awaitSyncs(3).CurrentReplicas, 0)
			}
		})
	}
}

func TestAScheduleThatIsOpenAtTheStartSetsTheBounds(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("Asia/Kathmandu")
	lab.Must(t, err)
	now := time.Now().In(zone)
	end := now.Add(3 * time.Hour)
	a := constantAgent(t, 10, "max_replicas", fmt.Sprintf(`schedule "rush" {
  time_zone    = "Asia/Kathmandu"
  start        = %q
  end          = %q
  min_replicas = 3
}
max_replicas`, now.Add(-time.Hour).Format("4 15 * * *"), end.Format("4 15 * * *")))
	a.awaitReady(3)
	a.awaitOutput("describe", "3, of 3 to ", `the schedule "rush" allows no fewer than 3`, `next, the schedule "rush" closes on `+end.Format("Mon 2 Jan 2006 15:04"))
}

func TestEmptyIsZeroAndAnOutageIsTheFallbacks(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "20")
	metric := strings.Replace(queueMetric, "average_value", "on_empty = \"Zero\"\naverage_value", 1)
	a := startProcessAgent(t, policy("Process", "web", metric+"\nfallback {\nreplicas = 3\nafter_seconds = 3\n}"), "--prometheus", q.URL)
	a.awaitReady(2)
	q.set("")
	a.awaitReady(1)
	a.awaitOutput("describe", "as the result is empty")
	_ = q.Stop(syscall.SIGKILL)
	a.awaitReady(3)
	a.awaitOutput("events", "New size: 3, from 1", "the fallback raises the count to 3")
}
