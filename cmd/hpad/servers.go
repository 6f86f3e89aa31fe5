package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hpad/internal/backend/prometheus"
	"hpad/internal/config"
	"hpad/internal/metric/adapter"
	"hpad/internal/status"
	prometheussource "hpad/sources/prometheus"
)

// servers are the Prometheus servers, by name.
type servers map[string]server

// server is one of them, and what the adapter rules make of its series.
type server struct {
	client  *prometheus.Server
	catalog *adapter.Catalog
}

func newServers(life context.Context, configs map[string]prometheus.Config, rules []*adapter.Rule) (servers, error) {
	all := servers{}
	for name, block := range configs {
		client, err := prometheus.New(block)
		if err != nil {
			return nil, fmt.Errorf("prometheus %q: %w", name, err)
		}
		all[name] = server{client, adapter.NewCatalog(life, rules, client)}
	}
	return all, nil
}

func (s servers) setRules(rules []*adapter.Rule) {
	for _, server := range s {
		server.catalog.SetRules(rules)
	}
}

// named returns a server. With no name, that is the default one or the only one.
func (s servers) named(source string) (server, error) {
	names := slices.Sorted(maps.Keys(s))
	name := cmp.Or(source, config.DefaultSource)
	switch {
	case len(names) == 0:
		return server{}, errors.New("no Prometheus server is configured: start the agent with --prometheus URL")
	case source == "" && len(names) == 1:
		name = names[0]
	case !slices.Contains(names, name):
		return server{}, fmt.Errorf("the agent's config has no Prometheus server %q: set the metric's source to one of %q", name, names)
	}
	return s[name], nil
}

// offers lists what the rules make of the default server's series.
func (s servers) offers(ctx context.Context, name string) ([]status.Offer, error) {
	server, err := s.named("")
	if err != nil {
		return nil, err
	}
	return prometheussource.Offers(ctx, server.client, server.catalog, name)
}
