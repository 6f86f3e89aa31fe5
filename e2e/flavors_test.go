//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	client "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hpad/e2e/internal/lab"
	"hpad/internal/analysis/demand"
	backend "hpad/internal/backend/prometheus"
	"hpad/sources"
)

// These tests are about what differs between Prometheus 2, Prometheus 3 and VictoriaMetrics.

// present reads metrics as past does, from a server that scrapes and keeps its own clock.
func present(t *testing.T, p *lab.Prometheus) *past {
	t.Helper()
	server, err := backend.New(backend.Config{URL: p.URL})
	lab.Must(t, err)
	return &past{t: t, server: server}
}

// await waits for a reading, in which a * stands for any text.
func (p *past) await(source sources.Source, want string) {
	p.t.Helper()
	lab.Await(p.t, want, func() error {
		if got := p.read(source, 0); !fitsPattern(got, want) {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}

func TestPromQLSeriesThatEndedIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "5")
	p := present(t, q.Prometheus)
	source := p.source(externalQuery(`sum(queue) or vector(0)`))
	p.await(source, "value 5, age *")
	q.set("")
	p.await(source, "value 0")
}

func TestPromQLGapIsLookedForWhereTheServerEvaluates(t *testing.T) {
	t.Parallel()
	prepared := &past{present: time.Now().Unix()}
	prepared.gauge(`jobs`, -3600, -900, 1)
	prepared.gauge(`jobs`, -600, 600, 1)
	server := lab.PrometheusWithPast(t, prepared.samples.String())
	// Prometheus ignores this, and its range has left the gap.
	server.URL += "?latency_offset=160s"
	present(t, server).expect(map[string]string{
		externalQuery(`sum_over_time(jobs[10m])`): orOnVictoria(t, "value 4*", "value *, doubt: jobs has a gap*"),
	})
}

func TestPromQLSelectorFindsABucketHoweverItsBoundIsStored(t *testing.T) {
	t.Parallel()
	app := newExporter(t, func() string {
		return "# TYPE wait histogram\nwait_bucket{le=\"1\"} 3\nwait_bucket{le=\"+Inf\"} 7\nwait_sum 9\nwait_count 7"
	})
	p := present(t, app.scraped(t))
	for _, bound := range []string{"1", "1.0"} {
		p.await(p.source(fmt.Sprintf(`"External" "wait_bucket" {;selector { match_labels = { le = %q } }`, bound)), "value 3, age *")
	}
}

func TestPromQLNamesWithDotsAreAudited(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.Prometheus2, "Prometheus 2 has no names with dots")
	series := orOnVictoria(t, `{"queue.lag","service.name"="web-1",`, `queue.lag{service.name="web-1",`)
	app := newExporter(t, func() string { return series + "part=\"a\"} 55\n" + series + `part="b"} -300` })
	p := present(t, app.scraped(t))
	const doubted = "value 55, age *, doubt: * is -*"
	p.await(p.source(`"External" "queue.lag" {`), doubted)
	p.await(p.source(externalQuery(`sum({"queue.lag","service.name"="web-1"})`)), doubted)
	byService := fmt.Sprintf(`sum by (%s) ({"queue.lag"})`, orOnVictoria(t, `"service.name"`, "service.name"))
	p.await(p.source(podsQuery(byService)+`;replica_label = "service.name"`), doubted)
	p.await(p.source(externalQuery("sum("+byService+")")), doubted)
}

func TestPromQLNativeHistogramsAreAudited(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.VictoriaMetrics, "VictoriaMetrics scrapes no native histograms")
	settings, flags := "scrape_native_histograms: true", []string(nil)
	if lab.MetricsFlavor(t) == lab.Prometheus2 {
		settings, flags = "", []string{"--enable-feature=native-histograms"}
	}
	waits := client.NewHistogram(client.HistogramOpts{Name: "wait", NativeHistogramBucketFactor: 2})
	waits.Observe(1)
	registry := client.NewRegistry()
	registry.MustRegister(waits)
	app := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	t.Cleanup(app.Close)
	config := fmt.Sprintf("scrape_configs: [{job_name: app, static_configs: [{targets: [%q]}], %s}]", app.Listener.Addr(), settings)
	p := present(t, lab.OwnPrometheus(t, config, flags...))
	count := p.source(externalQuery(`histogram_count(sum(wait)) or vector(0)`))
	p.await(count, "value 1, age *")
	p.await(p.source(externalQuery(`sum(wait)`)), "no data: the result is a histogram*")
	p.await(p.source(externalQuery(`histogram_count(sum(rate(wait[5m])))`)), "value 0, age *, doubt: wait has a gap*")
	app.Close()
	p.await(count, "value 0, doubt: wait* is missing*")
}

func TestPromQLNoteOnACountersNameHoldsNothing(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.counter(`served`, -1800, 0, 15)
	p.start()
	p.expect(map[string]string{externalQuery(`sum(rate(served[5m]))`): "value 10, age 0"})
}

func TestPromQLRangeHasEveryPointWhereverItStarts(t *testing.T) {
	t.Parallel()
	end := time.Date(2026, 3, 5, 0, 0, 50, 0, time.UTC)
	load, err := demand.Range{Query: "vector(time())", End: end, Length: 8 * 24 * time.Hour, Step: time.Minute}.
		Fetch(t.Context(), present(t, lab.OwnPrometheus(t, "")).server, func(int, int) {})
	lab.Must(t, err)
	equal(t, "points", len(load.Times), 8*24*60+1)
	for i, at := range load.Times {
		if got := load.Series[0].Values[i]; got != float64(at.Unix()) {
			t.Fatalf("the point at %d has the value of %.0f", at.Unix(), got)
		}
	}
}

func TestPromQLComposeConfigScrapesEachReplicaOnce(t *testing.T) {
	t.Parallel()
	// The proxy's network sorts before the others, and is no service's primary one.
	lines := []string{"networks: {backend: {}, proxy: {name: 0-proxy}}", "services:"}
	services := map[string]string{"plain": "[default]", "two": "[backend, default]", "inner": "[backend]", "proxied": "[default, proxy]"}
	if lab.ChosenEngine() == lab.Podman && lab.MetricsFlavor(t) == lab.Prometheus2 {
		delete(services, "inner") // Podman names no primary network, so Prometheus 2 can only go by the default one
	}
	for name, networks := range services {
		service := strings.Replace(idleService, "services:\n  web:", "  "+name+":", 1)
		lines = append(lines, service, "    labels: {prometheus.port: '8080'}", "    expose: [8080, 9000]", "    networks: "+networks)
	}
	project := upProject(t, strings.Join(lines, "\n"))
	config := strings.Replace(readFile(t, "../configs/prometheus/compose.yml"), "unix:///var/run/docker.sock", project.docker.Host, 1)
	server := present(t, lab.OwnPrometheus(t, config)).server
	// After a few scrapes of each service, a second target would have had one too.
	scrapes := fmt.Sprintf("count_over_time(up{namespace=%q}[5m])", project.name)
	awaitResult(t, server, fmt.Sprintf("count(max by (service) (%s) > 2) == %d", scrapes, len(services)))
	targets, err := server.Query(t.Context(), scrapes)
	lab.Must(t, err)
	equal(t, fmt.Sprint("targets in ", targets), len(targets), len(services))
}

func TestPromQLServerLoadsTheAlerts(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.VictoriaMetrics, noRules)
	alerts := strings.Replace(readFile(t, "../configs/prometheus/alerts.yml"), "    rules:", "    interval: 1s\n    rules:", 1)
	file := lab.Write(t, lab.Dir(t), "alerts.yml", alerts)
	server := present(t, lab.OwnPrometheus(t, fmt.Sprintf("rule_files: [%q]", file))).server
	awaitResult(t, server, `ALERTS{alertname="HpadDown"}`)
}
