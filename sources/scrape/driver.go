package scrape

import (
	"context"
	"fmt"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
	"hpad/sources"
)

// Driver declares the source scrape. It has no block, since it reads the replicas themselves.
func Driver() driver.Driver {
	return driver.Source[driver.None, driver.None]{
		Name:    manifest.ScrapeSource,
		Connect: func(context.Context, driver.None) (driver.Server[driver.None], error) { return replicas{}, nil },
	}.Driver()
}

type replicas struct{}

func (replicas) Source(metric driver.Metric[driver.None]) sources.Source {
	if metric.Unreachable != nil {
		return unreachable{metric.Unreachable}
	}
	return New(metric.Custom().Metric)
}

// unreachable scrapes nothing, since a container on this machine may well have a replica's address.
type unreachable struct{ cause error }

func (u unreachable) Read(context.Context, sources.Request) (scaler.Reading, error) {
	return scaler.Reading{}, fmt.Errorf("%w, so hpad cannot scrape them: use a Prometheus there, or run hpad on that machine", u.cause)
}
