// Package docker talks to a Docker or Podman engine for the Compose and Swarm targets, which hold the scaling rules.
// It finds and reaches the engine (config.go, sockets.go, ssh.go), checks its replies, and presents Podman in Docker's terms
// (podman*.go). It also follows the engine's events, since no inspection shows who is stopping a container (events.go, runs.go,
// removals.go).
package docker

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Compose puts these labels on its containers.
const (
	ProjectLabel     = "com.docker.compose.project"
	ServiceLabel     = "com.docker.compose.service"
	NumberLabel      = "com.docker.compose.container-number"
	OneOffLabel      = "com.docker.compose.oneoff"
	ConfigHashLabel  = "com.docker.compose.config-hash"
	ReplaceLabel     = "com.docker.compose.replace"
	DependsOnLabel   = "com.docker.compose.depends_on"
	WorkingDirLabel  = "com.docker.compose.project.working_dir"
	ConfigFilesLabel = "com.docker.compose.project.config_files"
	EnvFilesLabel    = "com.docker.compose.project.environment_file"
)

// Backend is the client of one engine, with what its events have shown. It is safe for concurrent use.
type Backend struct {
	Client     *Client
	remoteHost string
	nodes      *nodes
	labels     labelCache
	// isPodman is set if the last inspected container was Podman's.
	isPodman atomic.Bool

	retirements sync.WaitGroup
	mu          sync.Mutex
	retiring    map[string]bool
	// retired has the time at which hpad finished stopping each recent container, since its events may arrive later.
	retired  map[string]time.Time
	stops    map[string]Stop
	runs     map[string]Run
	removals map[ServiceID]Removal
	watchers map[*watcher]bool
}

// New returns a backend that follows the engine's events until ctx ends.
func New(ctx context.Context, config Config) (*Backend, error) {
	to, err := config.endpoint()
	if err != nil {
		return nil, fmt.Errorf("docker settings: %w", err)
	}
	engine, err := newClient(to)
	if err != nil {
		return nil, fmt.Errorf("docker settings: %w", err)
	}
	nodes, err := newNodes(config.SwarmNodes)
	if err != nil {
		return nil, fmt.Errorf("docker settings: %w", err)
	}
	b := &Backend{
		Client: engine, remoteHost: to.remoteHost(), nodes: nodes,
		labels:   labelCache{images: map[string]imageInfo{}, declarations: map[deployedService]declaration{}},
		retiring: map[string]bool{}, retired: map[string]time.Time{},
		stops: map[string]Stop{}, runs: map[string]Run{}, removals: map[ServiceID]Removal{},
		watchers: map[*watcher]bool{},
	}
	go b.followEvents(ctx)
	context.AfterFunc(ctx, b.closeIdleConnections)
	return b, nil
}

func (b *Backend) closeIdleConnections() {
	_ = b.Client.Close()
	for _, engine := range b.nodes.engines {
		_ = engine.Close()
	}
}

// Retire runs remove in the background. Until that returns, the container is Retiring.
func (b *Backend) Retire(id string, remove func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retiring[id] = true
	b.retirements.Go(func() {
		remove()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.retiring, id)
		b.retired[id] = time.Now()
	})
}

// Retiring returns the IDs of the containers that hpad is stopping or removing.
func (b *Backend) Retiring() map[string]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.retiring)
}

// Wait returns once no container is Retiring.
func (b *Backend) Wait() { b.retirements.Wait() }
