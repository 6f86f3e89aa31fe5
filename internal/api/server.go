// Package api is the agent's HTTP interface, and the client that commands reach it with.
package api

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"hpad/internal/manifest"
	"hpad/internal/status"
)

const policiesRoute = "/v1/policies"

// Agent is what the routes report on.
type Agent interface {
	Snapshots() []*status.Snapshot
	Healthy() error
	Ready() error
}

// Handler serves every route.
func Handler(agent Agent) http.Handler {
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
	return routes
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
