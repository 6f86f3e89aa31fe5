//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/backend/prometheus"
)

// get returns what the agent serves at a path.
func (a *agent) get(path string) string {
	a.t.Helper()
	response, err := http.Get("http://" + a.client.Address + path)
	lab.Must(a.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	lab.Must(a.t, err)
	return string(body)
}

func TestTheAlertsFireForTheRightPolicies(t *testing.T) {
	t.Parallel()
	lab.Require(t, "promtool")
	_, err := lab.Output(nil, "promtool", "test", "rules", "testdata/alerts_test.yml")
	lab.Must(t, err)
}

func TestPromQLGrafanaAndTheAlertsAskForWhatTheAgentExports(t *testing.T) {
	t.Parallel()
	j := runJob(t, lab.SharedNomad(t), quickUpdate+workloadTask)
	lost := strings.Replace(policy("NomadGroup", "missing/web", ""), `"web" {`, `"lost" {`, 1)
	file := lab.Write(t, lab.Dir(t), "policy.hcl", j.policy(steadyMemory)+"\n"+lost)
	a := startAgentWith(t, j.nomad.Env(), "-f", file)
	a.awaitReady(1)
	// A mistake in a reload gives each policy a warning.
	lab.Write(t, filepath.Dir(file), "policy.hcl", "hpa {")
	p := lab.OwnPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: hpad, static_configs: [{targets: [%q]}]}]", a.client.Address))
	server, err := prometheus.New(prometheus.Config{URL: p.URL})
	lab.Must(t, err)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	lab.Must(t, json.Unmarshal([]byte(readFile(t, "../configs/grafana/hpad.json")), &dashboard))
	queries := regexp.MustCompile(`hpad_\w+`).FindAllString(readFile(t, "../configs/prometheus/alerts.yml"), -1)
	documented := readFile(t, "../docs/guides/monitoring.md")
	for _, example := range regexp.MustCompile("```promql\n(.*)").FindAllStringSubmatch(documented, -1) {
		queries = append(queries, example[1])
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$policy", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	equal(t, "there are panels", len(dashboard.Panels) > 0, true)
	for _, query := range queries {
		awaitResult(t, server, query)
	}

	// The docs list the same metrics as the agent has.
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (hpad_\w+)`).FindAllStringSubmatch(a.get("/metrics"), -1) {
		mentions(t, documented, "`"+match[1]+"`")
	}
	_, err = lab.Output(nil, "sh", "-c", `promtool check metrics <"$0"`, lab.Write(t, lab.Dir(t), "metrics", a.get("/metrics")))
	lab.Must(t, err)
}
