package lab

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Prometheus is a server with the Prometheus API, for one test.
type Prometheus struct {
	URL string
	*Daemon
}

// Flavor is a family of servers that behave alike.
type Flavor int

// The flavors that the tests run on.
const (
	Prometheus2 Flavor = iota
	Prometheus3
	VictoriaMetrics
)

// metricsServer is a prometheus or a victoria-metrics binary.
func metricsServer() string { return cmp.Or(os.Getenv("METRICS_SERVER"), "prometheus") }

// MetricsFlavor is that of the server which METRICS_SERVER names, or else of the prometheus on the PATH.
func MetricsFlavor(t testing.TB) Flavor {
	t.Helper()
	Require(t, metricsServer())
	if strings.HasPrefix(filepath.Base(metricsServer()), "victoria-metrics") {
		return VictoriaMetrics
	}
	version, err := Output(nil, metricsServer(), "--version")
	Must(t, err)
	if strings.Contains(version, ", version 2.") {
		return Prometheus2
	}
	return Prometheus3
}

// MetricsLatency is how far in the past the server evaluates a query. VictoriaMetrics' default of 30 s would only make the tests longer.
func MetricsLatency(t testing.TB) time.Duration {
	t.Helper()
	if MetricsFlavor(t) == VictoriaMetrics {
		return 10 * time.Second
	}
	return 0
}

// OwnPrometheus starts a server that scrapes every second. Config is the rest of its config file.
func OwnPrometheus(t testing.TB, config string, flags ...string) *Prometheus {
	t.Helper()
	return startPrometheus(t, Dir(t), config, flags...)
}

// PrometheusWithPast starts a server that scrapes nothing, and has the samples of some lines of OpenMetrics.
func PrometheusWithPast(t testing.TB, samples string) *Prometheus {
	t.Helper()
	dir := Dir(t)
	if MetricsFlavor(t) == VictoriaMetrics {
		p := startPrometheus(t, dir, "")
		p.post(t, "/api/v1/import/prometheus", samples)
		// Only a restart is sure to make all that was imported searchable.
		Must(t, p.Stop(syscall.SIGTERM))
		return startPrometheus(t, dir, "")
	}
	Require(t, "promtool")
	_, err := Output(nil, "promtool", "tsdb", "create-blocks-from", "openmetrics", Write(t, dir, "past.txt", samples+"# EOF\n"), dir+"/data")
	Must(t, err)
	return startPrometheus(t, dir, "")
}

func (p *Prometheus) post(t testing.TB, route, body string) {
	t.Helper()
	response, err := http.Post(p.URL+route, "text/plain", strings.NewReader(body))
	Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.Fatalf("%s answers %s", route, response.Status)
	}
}

func startPrometheus(t testing.TB, dir, config string, flags ...string) *Prometheus {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", Port())
	file := Write(t, dir, "prometheus.yml", "global: {scrape_interval: 1s}\n"+config)
	args := []string{metricsServer(), "--config.file", file, "--storage.tsdb.path", dir + "/data", "--web.listen-address", address}
	ready := "Server is ready"
	if MetricsFlavor(t) == VictoriaMetrics {
		args = []string{
			metricsServer(), "-promscrape.config", file, "-storageDataPath", dir + "/data", "-httpListenAddr", address,
			// It has flags in the place of some of Prometheus' settings, such as refresh_interval.
			"-promscrape.config.strictParse=false", "-promscrape.dockerSDCheckInterval=5s",
			"-search.latencyOffset", MetricsLatency(t).String(),
		}
		ready = "started server at"
	}
	p := &Prometheus{"http://" + address, Start(t, nil, append(args, flags...)...)}
	t.Cleanup(func() { _ = p.Stop(syscall.SIGKILL) })
	Await(t, "the metrics server", func() error { return p.Logged(ready) })
	return p
}
