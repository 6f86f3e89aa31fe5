// Package api is the agent's HTTP interface, and the client that commands reach it with.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"hpad/internal/manifest"
	"hpad/internal/status"
)

const (
	policiesRoute = "/v1/policies"
	problemsRoute = "/v1/problems"
	metricsRoute  = "/v1/metrics"
)

// Agent is what the routes report on.
type Agent interface {
	Snapshots() []*status.Snapshot
	Problems() []status.Problem
	Healthy() error
	Ready() error
}

// Rules lists what the adapter rules offer: all of it, or one metric with its values.
type Rules func(ctx context.Context, name string) ([]status.Offer, error)

// Handler serves every route. Rules is nil if there are none.
func Handler(agent Agent, rules Rules) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", probe(agent.Healthy))
	routes.Handle("GET /readyz", probe(agent.Ready))
	routes.Handle("GET "+policiesRoute, localOnly(func(w http.ResponseWriter, _ *http.Request) {
		var objects []status.Object
		for _, snapshot := range agent.Snapshots() {
			objects = append(objects, snapshot.Object())
		}
		reply(w, manifest.NewList(objects))
	}))
	routes.Handle("GET "+problemsRoute, localOnly(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, manifest.NewList(agent.Problems()))
	}))
	routes.Handle("GET "+metricsRoute, localOnly(func(w http.ResponseWriter, r *http.Request) {
		reply(w, metrics(r.Context(), agent, rules, r.URL.Query().Get("name")))
	}))
	return routes
}

// metrics takes a metric's name, or a policy's for all of its metrics, or "" for everything.
func metrics(ctx context.Context, agent Agent, rules Rules, name string) status.Metrics {
	found := status.Metrics{Offers: []status.Offer{}, Uses: []status.Use{}}
	for _, snapshot := range agent.Snapshots() {
		for _, use := range snapshot.Uses() {
			if name == "" || name == use.Name || name == use.Policy {
				found.Uses = append(found.Uses, use)
			}
		}
	}
	if rules != nil {
		ctx, cancel := context.WithTimeout(ctx, timeout/2)
		defer cancel()
		offers, err := rules(ctx, name)
		if found.Offers = append(found.Offers, offers...); err != nil {
			found.Error = err.Error()
		}
	}
	return found
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// localOnly refuses other hosts, and a web page that has pointed its own name at this one.
func localOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		if _, err := netip.ParseAddr(host); !peer.Addr().IsLoopback() || (err != nil && host != "localhost") {
			http.Error(w, "the API answers only on this host, by the name localhost or a loopback address", http.StatusForbidden)
			return
		}
		next(w, r)
	}
}
