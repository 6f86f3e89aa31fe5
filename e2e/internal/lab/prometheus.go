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
	Require(t, "prometheus")
	dir, address := Dir(t), fmt.Sprintf("127.0.0.1:%d", Port())
	file := Write(t, dir, "prometheus.yml", "global: {scrape_interval: 1s}\n"+config)
	args := []string{"prometheus", "--config.file", file, "--storage.tsdb.path", dir + "/data", "--web.listen-address", address}
	p := &Prometheus{"http://" + address, Start(t, nil, append(args, flags...)...)}
	t.Cleanup(func() { _ = p.Stop(syscall.SIGKILL) })
	Await(t, "Prometheus", func() error { return p.Logged("Server is ready") })
	return p
}
