// Package role guesses from a workload's name, image and mounts whether a second replica would do harm.
// The guesses only keep `hpad init` from writing a policy. The agent runs any policy that a person gives it.
package role

import (
	"path"
	"slices"
	"strings"
)

// Role is a kind of program that should not simply be cloned.
type Role int

// A WebServer may serve its own files, which scales, or stand in front of other services as a Proxy does.
const (
	Other Role = iota
	WebServer
	Proxy
	Scheduler
	Database
)

var programs = map[Role][]string{
	WebServer: strings.Fields(`caddy httpd nginx nginx-unprivileged openresty`),
	Proxy: strings.Fields(`caddy-docker-proxy cloudflared envoy fabio haproxy kong nginx-proxy nginx-proxy-manager pgbouncer swag
		traefik varnish`),
	Scheduler: strings.Fields(`certbot hpad nomad-autoscaler ofelia watchtower`),
	Database: strings.Fields(`activemq activemq-artemis alertmanager arangodb azure-sql-edge cassandra clickhouse clickhouse-server
		cockroach consul couchbase couchdb cp-kafka cp-zookeeper dragonfly dynamodb-local eclipse-mosquitto elasticsearch emqx etcd
		ferretdb gitea grafana influxdb jenkins kafka keydb localstack loki mailhog mailpit mariadb meilisearch memcached milvus minio
		mongo mongodb mongodb-community-server mssql mysql mysql-server nats neo4j opensearch percona percona-server pgvector postgis
		postgres postgresql prometheus pulsar qdrant questdb rabbitmq redis redis-stack redis-stack-server redpanda registry rethinkdb
		scylla solr surrealdb timescaledb timescaledb-ha typesense valkey vault victoria-metrics weaviate zookeeper`),
}

// lastWords are how people end the name of a workload whose image they build themselves, as in shop-db.
var lastWords = map[Role][]string{
	Proxy:     strings.Fields(`balancer caddy ingress lb loadbalancer nginx proxy`),
	Scheduler: strings.Fields(`beat celerybeat cron scheduler`),
	Database:  strings.Fields(`database db`),
}

// OfImage goes by each part of an image's path, since mssql/server is named by its first.
func OfImage(image string) Role {
	image, _, _ = strings.Cut(strings.ToLower(image), "@")
	folder, last := path.Split(image)
	last, _, _ = strings.Cut(last, ":")
	parts := append(strings.Split(folder, "/"), last)
	// The first of three parts is a registry's host, which may well be called registry.
	if strings.Count(image, "/") > 1 {
		parts = parts[1:]
	}
	for _, part := range slices.Backward(parts) {
		if role := find(programs, part); role != Other {
			return role
		}
	}
	return Other
}

// OfName goes by the last word of a workload's name, so shop-redis is a database and redis-worker is not.
func OfName(name string) Role {
	lastWord := strings.ToLower(name[strings.LastIndexAny(name, "-_.")+1:])
	return max(find(lastWords, lastWord), find(programs, lastWord))
}

func find(lists map[Role][]string, word string) Role {
	for role, words := range lists {
		if slices.Contains(words, word) {
			return role
		}
	}
	return Other
}

// Harm says what a further replica would do, and "" if it would do no harm. A proxy that has several replicas has shown that it can.
func (r Role) Harm(count int) string {
	switch {
	case r == Database:
		return "a database or another server that keeps data, which its replicas would not share: leave it unscaled"
	case r == Scheduler:
		return "a scheduler, whose replicas would each do the same work: leave it unscaled"
	case r == Proxy && count <= 1:
		return "the proxy in front of other services: scale those, and see that it finds their replicas"
	}
	return ""
}

// IsDataPath reports whether a path inside a container is one where servers usually keep their data.
func IsDataPath(target string) bool {
	target = path.Clean(target)
	isUnder := func(folder string) bool { return strings.HasPrefix(target+"/", folder+"/") }
	return slices.ContainsFunc([]string{"/var/lib", "/data", "/db", "/bitnami"}, isUnder) ||
		slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, path.Ext(target))
}

// IsScratchPath reports whether a path inside a container is one for files that a program can do without.
func IsScratchPath(target string) bool {
	isScratch := func(folder string) bool {
		return slices.Contains([]string{"cache", "log", "logs", "node_modules", "run", "tmp"}, folder)
	}
	return slices.ContainsFunc(strings.Split(target, "/"), isScratch)
}
