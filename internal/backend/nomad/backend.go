// Package nomad is the one client of a Nomad cluster, and its cache of the jobs that policies name.
//
// Three blocking lists cover the whole cluster and tell only which jobs changed. A job's details
// are fetched when they did, so a steady job costs Nomad nothing. While a list is not current,
// each question goes to the server: the cache never answers for a server that it has lost.
package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
)

// JobID names a job in a cluster.
type JobID struct{ Namespace, Name string }

// Backend is safe for concurrent use.
type Backend struct {
	client, forStore, forLock *api.Client
	namespace                 string
	tagReleases               *int
	bypass                    *bool

	watchOnce                      func()
	jobs, allocations, deployments watch
	nodes                          nodes
	fetching                       chan struct{}

	mu      sync.Mutex
	tracked map[JobID]*Tracker
	access  map[string]*access
}

// New makes no call. The lists run from when a job is first tracked until life ends.
func New(life context.Context, config Config) (*Backend, error) {
	client, namespace, err := config.connect(syncConnections)
	forStore, _, storeErr := config.connect(storeConnections)
	forLock, _, lockErr := config.connect(lockConnections)
	if err := cmp.Or(err, storeErr, lockErr); err != nil {
		return nil, fmt.Errorf("nomad settings: %w", err)
	}
	b := &Backend{
		client: client, forStore: forStore, forLock: forLock,
		namespace: namespace, tagReleases: config.TagReleases, bypass: config.BypassDeployments,
		nodes:   nodes{mhz: map[string]int{}, hungAt: map[string]time.Time{}, calls: map[string]chan struct{}{}},
		tracked: map[JobID]*Tracker{}, fetching: make(chan struct{}, parallelFetches),
		access: map[string]*access{},
	}
	if b.namespace == "" || b.namespace == api.AllNamespacesNamespace {
		b.namespace = api.DefaultNamespace
	}
	b.watchOnce = sync.OnceFunc(func() { b.startWatches(life) })
	return b, nil
}

// DefaultNamespace is the namespace of a policy that names none.
func (b *Backend) DefaultNamespace() string { return b.namespace }

func query(ctx context.Context, namespace string) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: namespace}).WithContext(ctx)
}

func write(ctx context.Context, namespace string) *api.WriteOptions {
	return (&api.WriteOptions{Namespace: namespace}).WithContext(ctx)
}

func statusOf(err error) int {
	if response, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return response.StatusCode()
	}
	return 0
}

func isForbidden(err error) bool { return statusOf(err) == http.StatusForbidden }

// explain turns a refusal into its fix.
func explain(err error, capability, namespace string) error {
	if isForbidden(err) {
		return fmt.Errorf("permission denied: the Nomad token needs the capability %s in namespace %q", capability, namespace)
	}
	return err
}
