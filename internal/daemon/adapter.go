package daemon

import (
	"context"

	"hpad/internal/driver"
	"hpad/internal/metric/adapter"
	"hpad/internal/status"
)

// adaptedServer is a metrics server whose series become metrics by Prometheus Adapter rules.
type adaptedServer interface {
	SetAdapterRules([]*adapter.Rule)
	AdapterMetrics(ctx context.Context, name string) ([]status.AdapterMetric, error)
}

// followRules gives the servers the first rules, and returns the function that gives them each later version.
func (d Daemon) followRules() (setRules func([]*adapter.Rule), err error) {
	servers, err := driver.Servers[adaptedServer](d.Drivers)
	if err != nil {
		return nil, err
	}
	setRules = func(rules []*adapter.Rule) {
		for _, server := range servers {
			server.SetAdapterRules(rules)
		}
	}
	setRules(d.Rules)
	return setRules, nil
}

// adapterMetrics lists what the rules make of the default server's series.
func (d Daemon) adapterMetrics(ctx context.Context, name string) ([]status.AdapterMetric, error) {
	server, err := driver.DefaultServer[adaptedServer](d.Drivers)
	if err != nil {
		return nil, err
	}
	return server.AdapterMetrics(ctx, name)
}
