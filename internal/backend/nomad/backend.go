// Package nomad is the one client of a Nomad cluster, and its cache of the jobs that policies name.
//
// Three blocking lists cover the whole cluster and tell only which jobs changed. A job's details
// are fetched when they did, so a steady job costs Nomad nothing. While a list is not current,
// each question goes to the server: the cache never answers for a server that it has lost.
package nomad

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Nomad refuses a client address's 101st connection, and others may share ours.
const maxConnections = 32

// Config is the nomad block of the agent's config. What it leaves out comes from the NOMAD_* variables.
type Config struct {
	Address       string `json:"address"`
	Region        string `json:"region"`
	Namespace     string `json:"namespace"`
	Token         string `json:"token"`
	CACert        string `json:"ca_cert"`
	ClientCert    string `json:"client_cert"`
	ClientKey     string `json:"client_key"`
	TLSServerName string `json:"tls_server_name"`

	// Discover is nil to look for policies in jobs whenever Nomad is named. Namespaces limits where.
	Discover   *bool    `json:"discover"`
	Namespaces []string `json:"namespaces"`
}

// IsNamed reports whether the config or the environment says that there is a Nomad.
func (c Config) IsNamed() bool {
	c.Discover = nil
	return !reflect.ValueOf(c).IsZero() || os.Getenv("NOMAD_ADDR") != ""
}

// JobID names a job in a cluster.
type JobID struct{ Namespace, Name string }

// Backend is safe for concurrent use.
type Backend struct {
	client    *api.Client
	namespace string

	watchOnce                      func()
	jobs, allocations, deployments watch
	nodes                          nodes

	mu      sync.Mutex
	tracked map[JobID]*Tracker
}

// New makes no call. The lists run from when a job is first tracked until life ends.
func New(life context.Context, config Config) (*Backend, error) {
	settings, err := config.settings()
	if err != nil {
		return nil, fmt.Errorf("nomad settings: %w", err)
	}
	client, err := api.NewClient(settings)
	if err != nil {
		return nil, fmt.Errorf("nomad settings: %w", err)
	}
	b := &Backend{
		client:    client,
		namespace: settings.Namespace,
		nodes:     nodes{mhz: map[string]int{}, hungAt: map[string]time.Time{}},
		tracked:   map[JobID]*Tracker{},
	}
	if b.namespace == "" || b.namespace == api.AllNamespacesNamespace {
		b.namespace = api.DefaultNamespace
	}
	b.watchOnce = sync.OnceFunc(func() { b.startWatches(life) })
	return b, nil
}

// DefaultNamespace is the namespace of a policy that names none.
func (b *Backend) DefaultNamespace() string { return b.namespace }

func (c Config) settings() (*api.Config, error) {
	settings := api.DefaultConfig()
	for field, value := range map[*string]string{
		&settings.Address:                 c.Address,
		&settings.Region:                  c.Region,
		&settings.Namespace:               c.Namespace,
		&settings.SecretID:                c.Token,
		&settings.TLSConfig.CACert:        c.CACert,
		&settings.TLSConfig.ClientCert:    c.ClientCert,
		&settings.TLSConfig.ClientKey:     c.ClientKey,
		&settings.TLSConfig.TLSServerName: c.TLSServerName,
	} {
		*field = cmp.Or(value, *field)
	}

	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxConnsPerHost:     maxConnections,
		MaxIdleConnsPerHost: maxConnections,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if socket, ok := strings.CutPrefix(settings.Address, "unix://"); ok {
		settings.Address, transport.Proxy = "http://127.0.0.1", nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	if !strings.HasPrefix(settings.Address, "http://") && !strings.HasPrefix(settings.Address, "https://") {
		return nil, errors.New("the address must start with http://, https:// or unix://")
	}
	settings.HttpClient = &http.Client{Transport: transport}
	return settings, api.ConfigureTLS(settings.HttpClient, settings.TLSConfig)
}

func query(ctx context.Context, namespace string) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: namespace}).WithContext(ctx)
}

func statusOf(err error) int {
	if response, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return response.StatusCode()
	}
	return 0
}

// explain turns a refusal into its fix.
func explain(err error, capability, namespace string) error {
	if statusOf(err) == http.StatusForbidden {
		return fmt.Errorf("permission denied: the Nomad token needs the capability %s in namespace %q", capability, namespace)
	}
	return err
}
