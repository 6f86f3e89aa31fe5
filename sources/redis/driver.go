package redis

import (
	"context"
	"errors"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/sources"
	"hpad/sources/redis/client"
)

// Driver declares the redis blocks and their source.
func Driver() driver.Driver {
	return driver.Source[client.Config, driver.None]{
		Name:        manifest.RedisSource,
		Title:       "Redis",
		URLFlag:     "the `URL` of the Redis server for metrics whose source is redis",
		Connect:     connect,
		CheckBlock:  (*client.Config).Check,
		CheckMetric: checkMetric,
		TakesKeys:   true,
	}.Driver()
}

func checkMetric(metric driver.Metric[driver.None]) error {
	switch {
	case metric.Pods != nil || metric.Custom().Metric.Query != "":
		return errors.New(manifest.RedisRule)
	case metric.LacksObjectKey():
		return errors.New(manifest.RedisObjectRule)
	}
	return nil
}

type server struct{ client *client.Server }

func connect(ctx context.Context, block client.Config) (driver.Server[driver.None], error) {
	return server{client.New(ctx, block)}, nil
}

func (s server) Source(metric driver.Metric[driver.None]) sources.Source {
	return New(s.client, metric.Custom().Metric)
}
