//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	prometheusbackend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
	"hpad/sources"
	prometheussource "hpad/sources/prometheus"
)

// These two files are as a cluster has them. Each backend gets the same bytes.
const (
	clusterHPA   = "../examples/kubernetes/hpa.yaml"
	adapterRules = "../examples/kubernetes/adapter-values.yaml"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	lab.Must(t, err)
	return string(text)
}

const scrapedService = `service {
  name     = "storefront"
  provider = "nomad"
  port     = "http"
  tags     = ["prometheus"]
}
`

// scrapeNomad runs the shipped config on one service. The Prometheus that Debian has lacks Nomad
// discovery, so this serves the labels which that would give over HTTP discovery.
func scrapeNomad(t *testing.T, nomad *lab.Nomad, service string) *lab.Prometheus {
	t.Helper()
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	discovery := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		registrations, _, _ := nomad.API.Services().Get(service, nil)
		groups := []group{}
		for _, r := range registrations {
			groups = append(groups, group{[]string{fmt.Sprintf("%s:%d", r.Address, r.Port)}, map[string]string{
				"__meta_nomad_service": r.ServiceName, "__meta_nomad_service_id": r.ID,
				"__meta_nomad_namespace": r.Namespace, "__meta_nomad_tags": "," + strings.Join(r.Tags, ",") + ",",
			}})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(groups)
	}))
	t.Cleanup(discovery.Close)
	return lab.OwnPrometheus(t, strings.NewReplacer("nomad_sd_configs", "http_sd_configs", "server: http://127.0.0.1:4646", "url: "+discovery.URL).
		Replace(readFile(t, "../configs/prometheus/nomad.yml")))
}

func TestAClustersHPAAndAdapterRuleWorkUnchanged(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, s subject, p *lab.Prometheus, resolved string) {
		t.Helper()
		a := startAgentWith(t, s.env, "-f", clusterHPA, "--adapter-rules", adapterRules, "--prometheus", p.URL)
		a.await("all three metrics", func(s status.Status) bool {
			return !slices.ContainsFunc(s.CurrentMetrics, func(m status.Metric) bool { return m.Current().AverageValue == nil })
		})
		equal(t, "the resolved target", a.awaitSyncs(0).Hpad.Target.String(), resolved)

		// The rule's rate spans two minutes, so it takes a large load to show soon.
		s.set(load{requests: 20_000})
		awaitEqual(t, "replicas under load", s.running, 3)
		a.awaitLog("scaled:", "http_requests_per_second wants the most")
		lab.Await(t, "a value for each replica", func() error {
			shown, err := lab.Output(nil, "hpad", "metrics", "http_requests_per_second", "--address", a.client.Address)
			if !hasAll(shown, "Query: sum(rate(http_requests_total{namespace=", "}[2m])) by (pod)") || strings.Count(shown, "\n  ") != 3 || strings.Contains(shown, "<unknown>") {
				return fmt.Errorf("%w: got\n%s", err, shown)
			}
			t.Log(shown)
			return nil
		})
		listed, err := lab.Output(nil, "hpad", "metrics", "--address", a.client.Address)
		lab.Must(t, err)
		mentions(t, listed, "http_requests_per_second", "series http_requests_total, by the rule at "+adapterRules)

		_ = p.Stop(syscall.SIGKILL)
		a.awaitCondition(scaler.PodsMetric.FailureReason(), "the query is: sum(rate(http_requests_total{")
	}
	t.Run("nomad", func(t *testing.T) {
		t.Parallel()
		j := newJob(t, lab.SharedNomad(t))
		j.name = "storefront"
		j.submit(`group "web" {` + "\n" + strings.Replace(workloadTask, "cpu    = 20", "cpu = 200", 1) + scrapedService + "}")
		run(t, subject{control: j.control, env: j.nomad.Env(), running: j.running}, scrapeNomad(t, j.nomad, "storefront"), "NomadGroup/storefront/web")
	})
	t.Run("compose", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, strings.Replace(composeSubject, "  web:", "  storefront:", 1)+`    labels: {prometheus.port: "8080"}
    expose: [8080, 9000]
    networks: [default, back]
networks: {back: {}}`)
		server := lab.OwnPrometheus(t, strings.Replace(readFile(t, "../configs/prometheus/compose.yml"), "unix:///var/run/docker.sock", p.docker.Host, 1))
		run(t, subject{control: p.control, env: p.docker.Env(), running: p.running}, server, "ComposeService/"+p.name+"/storefront")
		// Two ports and two networks must not make one replica count four times.
		server.Restart(t)
		awaitEqual(t, "the targets", func() int {
			response, err := http.Get(server.URL + "/api/v1/targets?state=active")
			if err != nil {
				return 0
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return strings.Count(string(body), `"scrapeUrl"`)
		}, 3)
	})
}

func TestADeploymentIsNeverGuessed(t *testing.T) {
	t.Parallel()
	j := runJob(t, lab.SharedNomad(t), quickUpdate+workloadTask)
	service := strings.Replace(idleService, "  web:", "  "+j.name+":", 1)
	first, second := upProject(t, service), upProject(t, service)
	both, deployment := append(j.nomad.Env(), first.docker.Env()...), policy("Deployment", j.name, steadyMemory)
	resolves := func(a *agent, want string) {
		t.Helper()
		a.await(want, func(s status.Status) bool { return s.Hpad.Target.String() == want })
	}

	startAgent(t, nil, deployment).awaitCondition(scaler.FailedGetScale, "--default-target")
	startAgent(t, both, deployment).awaitCondition(scaler.FailedGetScale, "there is NomadGroup/"+j.name, first.name, second.name)
	resolves(startAgent(t, both, deployment, "--default-target", "nomad"), "NomadGroup/"+j.name+"/web")
	resolves(startAgent(t, both, policy("StatefulSet", j.name, fmt.Sprintf("namespace = %q", second.name))), "ComposeService/"+second.name+"/"+j.name)
}

func TestAThousandReplicasGetTheirMetricFromAServerThatLimitsQueries(t *testing.T) {
	t.Parallel()
	var replicas []scaler.Replica
	var page strings.Builder
	for i := range 1000 {
		replicas = append(replicas, scaler.Replica{ID: fmt.Sprintf("%064x", i), Name: fmt.Sprintf("shop.web[%d]", i), State: scaler.Running})
		fmt.Fprintf(&page, "busy{namespace=\"default\",pod=%q} %d\n", replicas[i].Name, i)
	}
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page.String()) }))
	t.Cleanup(exporter.Close)
	p := lab.OwnPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: web, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr()))
	var longest atomic.Int64
	server, err := prometheusbackend.New(prometheusbackend.Config{URL: behindProxy(t, p.URL, func(r *http.Request) {
		longest.Store(max(longest.Load(), r.ContentLength+int64(len(r.URL.String()))))
	})})
	lab.Must(t, err)
	rules, problems := adapter.Load(lab.Write(t, lab.Dir(t), "rules.yaml",
		`rules: [{seriesQuery: busy, resources: {template: <<.Resource>>}, metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)"}]`))
	lab.Must(t, problems.Err())
	awaitEqual(t, "the first scrape", func() int { vector, _ := server.Query(t.Context(), "busy"); return len(vector) }, 1000)

	metric := manifest.Metric{Type: "Pods", Pods: &manifest.CustomMetric{Metric: manifest.Identifier{Name: "busy"}}}
	reading, err := prometheussource.New(server, adapter.NewCatalog(t.Context(), rules, server), metric, []string{"default"}).
		Read(t.Context(), sources.Request{Replicas: replicas})
	lab.Must(t, err)
	mentions(t, reading.Query, "by (pod)")
	equal(t, "samples", len(reading.Samples), 1000)
	equal(t, "the last sample", reading.Samples[replicas[999].ID].Value, 999_000)
	equal(t, "the longest request is within 16 kB", longest.Load() <= 16_000, true)
}

func TestAMetricWithNoQueryAndNoRuleIsItsSeries(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "1000\nqueue{name=\"a\\\"b\"} 20\nqueue{name=\"c.d\"} 10\nqueue{name=\"cxd\"} 500")
	a := startAgent(t, nil, policy("Process", "web", `metric "External" "queue" {
    average_value = 10
    selector {
      match_labels = { job = "queue" }
      match_expression "name" {
        operator = "In"
        values   = ["a\"b", "c.d", "it's"]
      }
    }
  }`), "--prometheus", q.URL, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))
	a.awaitReady(3)
	a.awaitLog("scaled:", "30 in all")
}

func TestTheScrapeSourceScalesUpAndDown(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, s subject) {
		upAndDown(t, s, `metric "Pods" "http_requests_total" {
    source        = "scrape"
    average_value = 40
    selector { match_labels = { code = "200" } }
  }`, func() { s.set(load{requests: 100}) }, func() { s.set(load{}) })
	})
}

func TestConvertReadsALiveNamespaceAndItsResultScales(t *testing.T) {
	t.Parallel()
	j, q := newJobInOwnNamespace(t), newQueue(t, "3")
	j.submit(`group "web" {
  scaling {
    max = 5
    policy {
      evaluation_interval = "1s"
      check "wanted" {
        source = "prometheus"
        query  = "sum(queue)"
        strategy "pass-through" {}
      }
      check "cpu" {
        query = "avg_cpu"
        strategy "target-value" { target = 70 }
      }
    }
  }
` + quickUpdate + workloadTask + "}")
	converted, err := lab.Output(j.nomad.Env(), "hpad", "convert", "--nomad-namespace", j.namespace, "-o", "hcl")
	lab.Must(t, err)
	mentions(t, converted, `average_value = "700m"`, "max_replicas        = 5")

	a := startAgent(t, j.nomad.Env(), converted, "--prometheus", q.URL)
	a.awaitLog("[WARN]", "also has a policy for the Nomad Autoscaler")
	a.awaitReady(3)
}
