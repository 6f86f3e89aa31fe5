package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hpad/internal/backend/plugin"
	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
	"hpad/sources"
	pluginsource "hpad/sources/plugin"
	prometheussource "hpad/sources/prometheus"
	redissource "hpad/sources/redis"
	"hpad/sources/scrape"
)

// sourceKind is what a metric's source turns out to name.
type sourceKind int

const (
	fromPrometheus sourceKind = iota
	fromScrape
	fromRedis
	fromPlugin
)

// findSource returns the kind, and the name of its block or the path of its plugin.
func findSource(settings config.Config, metric manifest.Metric) (sourceKind, string, error) {
	id := metric.Custom().Metric
	_, isPrometheus := settings.Prometheus[id.Source]
	_, isRedis := settings.Redis[id.Source]
	switch {
	case id.Source == manifest.ScrapeSource:
		return fromScrape, "", nil
	case isRedis && !isPrometheus, id.Source == manifest.RedisSource:
		name, found := pick(settings.Redis, id.Source)
		if !found {
			return 0, "", fmt.Errorf("say which Redis server: start the agent with --redis URL, or set the metric's source to one of %q", slices.Sorted(maps.Keys(settings.Redis)))
		}
		if metric.Pods != nil || id.Query != "" {
			return 0, "", errors.New(manifest.RedisRule)
		}
		if metric.LacksObjectKey() {
			return 0, "", errors.New(manifest.RedisObjectRule)
		}
		return fromRedis, name, nil
	case id.Keys != nil || id.Group != "":
		return 0, "", fmt.Errorf("keys and group are for Redis, and the agent's config has no redis block %q", id.Source)
	case isPrometheus, id.Source == "":
		return fromPrometheus, id.Source, nil
	}
	program, err := plugin.Find(settings.PluginDir, plugin.SourcePrefix, id.Source)
	if err != nil {
		return 0, "", fmt.Errorf("the agent's config has no prometheus block %q (it has %q) and no such redis block, and %w", id.Source, slices.Sorted(maps.Keys(settings.Prometheus)), err)
	}
	if id.Selector != nil && len(id.Selector.MatchExpressions) > 0 {
		return 0, "", errors.New("a plugin is given a selector's matchLabels, and cannot apply its matchExpressions")
	}
	return fromPlugin, string(program), nil
}

// pick returns the block of that name, or else the default one or the only one.
func pick[T any](blocks map[string]T, name string) (string, bool) {
	for _, name := range []string{name, config.DefaultSource} {
		if _, found := blocks[name]; found {
			return name, true
		}
	}
	if len(blocks) != 1 {
		return "", false
	}
	return slices.Collect(maps.Keys(blocks))[0], true
}

// customSource returns that of a Pods, Object or External metric. One that is not configured
// fails each read, so that the policy's other metrics still scale up.
func (d *drivers) customSource(metric manifest.Metric, target driver.ID, policy manifest.Key) sources.Source {
	id := metric.Custom().Metric
	kind, name, err := findSource(d.settings, metric)
	switch {
	case err != nil:
		// A plugin may be installed later.
		return sourceFunc(func(ctx context.Context, request sources.Request) (scaler.Reading, error) {
			if _, _, err := findSource(d.settings, metric); err != nil {
				return scaler.Reading{}, err
			}
			return d.customSource(metric, target, policy).Read(ctx, request)
		})
	case kind == fromScrape:
		if err := d.checkReach(target); err != nil {
			return failingSource(err)
		}
		return scrape.New(id)
	case kind == fromRedis:
		return redissource.New(d.redis[name], id)
	case kind == fromPlugin:
		return pluginsource.New(plugin.Program(name), policy.Namespace, pluginsource.Identify(metric))
	}
	server, err := d.servers.named(name)
	if err != nil {
		return failingSource(err)
	}
	namespace := cmp.Or(target.Namespace, policy.Namespace)
	if target.Kind == manifest.ComposeService {
		namespace, _ = manifest.SplitName(target.Name)
	}
	return prometheussource.New(server.client, server.catalog, metric, []string{namespace, policy.Namespace})
}

// checkReach refuses to scrape containers on another machine. A container here may well have the same address.
func (d *drivers) checkReach(target driver.ID) error {
	if target.Kind != manifest.ComposeService && target.Kind != manifest.SwarmService {
		return nil
	}
	engine, err := d.docker()
	if err != nil || engine.RemoteHost() == "" {
		return err
	}
	return fmt.Errorf("the replicas' addresses are private to %s, so hpad cannot scrape them: use a Prometheus there, or run hpad on that machine", engine.RemoteHost())
}

type sourceFunc func(context.Context, sources.Request) (scaler.Reading, error)

func (f sourceFunc) Read(ctx context.Context, request sources.Request) (scaler.Reading, error) {
	return f(ctx, request)
}

func failingSource(err error) sources.Source {
	return sourceFunc(func(context.Context, sources.Request) (scaler.Reading, error) { return scaler.Reading{}, err })
}
