//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
)

// peakyQueue is 10, but for a peak of 40 in the last four of every twenty seconds. Prometheus can tell its past at once.
const peakyQueue = "10 + 30 * (time() % 20 >= bool 16)"

// slowStarter is a target whose replicas are ready three seconds after their start. Its file has a line for each, with that time.
const slowStarter = `#!/bin/sh
set -eu
file=$(dirname "$0")/replicas now=$(date +%s)
case $1 in
  observe) awk -v now="$now" '
    { list = list (NR > 1 ? "," : "") sprintf("{\"id\": \"%d\", \"state\": \"running\", \"ready\": %s}", NR, now > $1 ? "true" : "false") }
    END { printf "{\"count\": %d, \"unreadyFirst\": true, \"replicas\": [%s]}", NR, list }' "$file" ;;
  scale) { cat "$file"; yes $((now + 2)) | head -n "$HPAD_COUNT"; } | head -n "$HPAD_COUNT" >"$file.new"; mv "$file.new" "$file" ;;
esac
`

func startPeakyAgent(t *testing.T, prometheus, forecast string, flags ...string) *agent {
	t.Helper()
	dir := lab.Dir(t)
	lab.Write(t, dir, "replicas", "0\n")
	lab.Must(t, os.Chmod(lab.Write(t, dir, "hpad-target-slow", slowStarter), 0o700))
	text := policy("Slow", "web", strings.Replace(queueMetric, "sum(queue)", peakyQueue, 1)+"\n"+forecast)
	return startAgent(t, nil, text, append(flags, "--prometheus", prometheus, "--plugin-dir", dir)...)
}

// awaitPeak waits for a peak whose first sync found enough replicas ready, or else too few, after the count was below the peak's.
func (a *agent) awaitPeak(isServed bool) {
	a.t.Helper()
	lab.Await(a.t, "a peak", func() error {
		history, err := a.history()
		var seen []string
		wasLow := false
		for _, point := range history.Points {
			if point.Loads[0] == nil {
				continue
			}
			isPeak := *point.Loads[0] == 40
			if isPeak && wasLow && (*point.Ready >= 4) == isServed {
				return nil
			}
			wasLow = !isPeak && (wasLow || *point.Replicas < 4)
			seen = append(seen, fmt.Sprintf("%v:%d/%d", *point.Loads[0], *point.Ready, *point.Replicas))
		}
		return errors.Join(err, fmt.Errorf("the loads and the replicas were %s", seen))
	})
}

func TestAForecastHasReplicasReadyBeforeThePeak(t *testing.T) {
	t.Parallel()
	server := lab.OwnPrometheus(t, "")
	traces := lab.Dir(t)
	const forecast = "forecast {\n lead_seconds = 6\n cycle_seconds = [20]\n %s\n}"
	ahead := startPeakyAgent(t, server.URL, fmt.Sprintf(forecast, ""), "--record", traces)
	observing := startPeakyAgent(t, server.URL, fmt.Sprintf(forecast, `mode = "Observe"`))
	reacting := startPeakyAgent(t, server.URL, "")

	ahead.awaitPeak(true)
	reacting.awaitPeak(false)
	observing.awaitPeak(false)
	equal(t, "scales of the observed forecast", observing.linesWith("scaled", "the forecast"), 0)

	ahead.awaitOutput("describe", "Forecast of queue:", "Active: from", "within 6 s, which wants", "Last outcome:", "Error:", "Learned from:", "the query (1h40m)")
	ahead.awaitOutput("history web", "the forecast expects ", " within 6 s, from the pattern of 20s, wants ", "its forecast from 6 s before")
	observing.awaitOutput("history web -o csv", "events,forecast reason,forecast,forecast replicas,earlier forecast,came,forecast error", ",ObserveOnly,")
	response, err := http.Get("http://" + ahead.client.Address + "/metrics")
	lab.Must(t, err)
	defer response.Body.Close()
	gauges, err := io.ReadAll(response.Body)
	lab.Must(t, err)
	mentions(t, string(gauges), `hpad_forecast_active{namespace="default",policy="web",reason="Active"} 1`, "hpad_forecast_expected_demand{", "hpad_forecast_error_ratio{")
	replayed, err := lab.Output(nil, "hpad", "replay", traces+"/default.web.jsonl")
	lab.Must(t, err)
	mentions(t, replayed, "that raises the recommendation to ")
}

// This test is not parallel, since it has a browser.
func TestTheDashboardShowsAForecastThatLearnedFromItsQuery(t *testing.T) {
	text := policy("Process", "web", `metric "Resource" "cpu" { average_value = "500m" }
  forecast {
    mode          = "Observe"
    lead_seconds  = 2
    cycle_seconds = [20]
    query         = "1 + (time() % 20 >= bool 16)"
  }`)
	a := startProcessAgent(t, text, "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.await("an outcome", func(s status.Status) bool { return s.Hpad.Forecast != nil && s.Hpad.Forecast.Outcome != nil })
	b := openDashboard(t, a, "#/default/web")
	b.awaitText("#explanation", "Forecast", "within 2 s, which wants", "Last outcome", "of the demand", "the query (1h40m)")
	b.awaitText("#charts", "Forecast of cpu", "came", "expected", "next 2 s", "error")
	b.await(`document.querySelector("#charts .line.expected").getAttribute("d").startsWith("M")`)
}
