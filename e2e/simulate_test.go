//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	"hpad/internal/analysis/simulate"
	"hpad/internal/trace"
)

func simulated(t *testing.T, args ...string) simulate.Report {
	t.Helper()
	out, err := lab.Output(nil, append([]string{"hpad", "simulate", "-o", "json"}, args...)...)
	lab.Must(t, err)
	var report simulate.Report
	lab.Must(t, json.Unmarshal([]byte(out), &report))
	return report
}

// The count lags the load by up to four replicas, so a prediction has to have the window and both rate limits right.
const steppedPolicy = `hpa "web" {
  target "Process" { name = "web" }
  max_replicas        = 8
  sync_period_seconds = 1
  metric "Resource" "cpu" { average_value = "50m" }
  behavior {
    scale_up {
      policy "Pods" {
        value          = 1
        period_seconds = 7
      }
    }
    scale_down {
      stabilization_window_seconds = 7
      policy "Pods" {
        value          = 1
        period_seconds = 7
      }
    }
  }
}`

func TestTheSimulatorPredictsARealRun(t *testing.T) {
	t.Parallel()
	c, dir := newControl(t), lab.Dir(t)
	// The prediction holds only if the replicas get the CPU that they ask for, however busy the machine is.
	config := lab.Write(t, dir, "hpad.yaml", fmt.Sprintf("process: {web: {command: [nice, -n, '-19', workload, %q]}}", c.dir))
	file := lab.Write(t, dir, "policy.hcl", steppedPolicy)
	a := startAgentWith(t, nil, "-c", config, "-f", file, "--record", dir)
	a.awaitReady(1)
	a.awaitSyncs(6)

	// The prediction is made of the load that was asked for, and of nothing that the agent saw.
	table, began := "time,cpu\n", time.Now()
	for _, step := range []struct{ millicores, replicas int }{{225, 5}, {30, 1}, {30, 1}} {
		table += fmt.Sprintf("%d,%dm\n", time.Now().UnixMilli(), step.millicores)
		c.set(load{millicores: step.millicores})
		a.awaitCount(step.replicas)
		a.awaitSyncs(2)
	}
	lab.Must(t, a.Stop(syscall.SIGTERM))
	counts := simulated(t, "-f", file, "--csv", lab.Write(t, dir, "load.csv", table), "--replicas", "1", "--startup", "0s").Results[0].Counts

	recorded, err := os.Open(dir + "/default.web.jsonl")
	lab.Must(t, err)
	defer recorded.Close()
	var actual, predicted []int
	for step, err := range trace.Replay("trace", recorded, nil) {
		if lab.Must(t, err); step.Seen.Time.Before(began) {
			continue
		}
		later := slices.IndexFunc(append(counts, simulate.Count{Time: time.Now()}), func(c simulate.Count) bool { return c.Time.After(step.Seen.Time) })
		actual, predicted = append(actual, step.Seen.Count), append(predicted, counts[max(later-1, 0)].Replicas)
	}
	t.Logf("\nreal      %v\npredicted %v", actual, predicted)
	if len(actual) < 30 || !slices.EqualFunc(actual, predicted, func(a, b int) bool { return max(a-b, b-a) <= 1 }) {
		t.Error("the prediction is off by more than one replica")
	}
}

func TestALongRangeIsFetchedInPieces(t *testing.T) {
	t.Parallel()
	file := lab.Write(t, lab.Dir(t), "policy.hcl", policy("Process", "web", queueMetric))
	// Ten on even days and thirty on odd ones, with no data in each day's last hour.
	args := []string{"-f", file, "--prometheus", lab.OwnPrometheus(t, "").URL, "--duration", "4d", "--end", "2026-03-05",
		"--query", "10 + 20 * (day_of_month() % 2) and hour() < 23"}
	var counts []string
	for _, count := range simulated(t, args...).Results[0].Counts {
		counts = append(counts, fmt.Sprint(count.Replicas, count.Time.UTC().Format("@2T15")))
	}
	equal(t, "the counts", strings.Join(counts, " "), "3@1T00 1@2T00 3@3T00 1@4T00")

	out, err := exec.Command("hpad", append([]string{"simulate"}, args...)...).CombinedOutput()
	lab.Must(t, err)
	equal(t, "progress", strings.Contains(string(out), "fetching piece 3 of 3"), true)
	_, err = lab.Output(nil, slices.Concat([]string{"hpad", "simulate"}, args, []string{"--query", "nothing"})...)
	equal(t, "an empty range is refused", strings.Contains(fmt.Sprint(err), "no result in the whole range"), true)
}
