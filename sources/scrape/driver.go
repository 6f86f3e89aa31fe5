package scrape

import (
	"context"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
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
	return New(metric.Custom().Metric)
}
