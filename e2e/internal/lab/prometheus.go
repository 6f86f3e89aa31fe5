package lab

import (
	"fmt"
	"syscall"
	"testing"
)

// Prometheus is a server for one test.
type Prometheus struct {
	URL string
	*Daemon
}

// OwnPrometheus starts a server that scrapes every second. Config is the rest of its config file.
func OwnPrometheus(t testing.TB, config string, flags ...string) *Prometheus {
	t.Helper()
	return startPrometheus(t, Dir(t), config, flags...)
}

// PrometheusWithPast starts a server that scrapes nothing, and has the samples of some lines of OpenMetrics.
func PrometheusWithPast(t testing.TB, samples string) *Prometheus {
	t.Helper()
	Require(t, "promtool")
	dir := Dir(t)
	_, err := Output(nil, "promtool", "tsdb", "create-blocks-from", "openmetrics", Write(t, dir, "past.txt", samples+"# EOF\n"), dir+"/data")
	Must(t, err)
	return startPrometheus(t, dir, "")
}

func startPrometheus(t testing.TB, dir, config string, flags ...string) *Prometheus {
	t.Helper()
	Require(t, "prometheus")
	address := fmt.Sprintf("127.0.0.1:%d", Port())
	file := Write(t, dir, "prometheus.yml", "global: {scrape_interval: 1s}\n"+config)
	args := []string{"prometheus", "--config.file", file, "--storage.tsdb.path", dir + "/data", "--web.listen-address", address}
	p := &Prometheus{"http://" + address, Start(t, nil, append(args, flags...)...)}
	t.Cleanup(func() { _ = p.Stop(syscall.SIGKILL) })
	Await(t, "Prometheus", func() error { return p.Logged("Server is ready") })
	return p
}
