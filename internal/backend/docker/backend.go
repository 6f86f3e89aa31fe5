// Package docker is the one client of a Docker engine. It also knows which containers are being
// stopped, by us or by someone else, which the engine does not say.
package docker

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// The labels that Compose puts on containers.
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

// Backend is safe for concurrent use.
type Backend struct {
	Client     *Client
	remoteHost string
	nodes      *nodes
	labels     labelCache
	// isPodman is as the last container that was inspected shows it.
	isPodman atomic.Bool

	retirements sync.WaitGroup
	mu          sync.Mutex
	retiring    map[string]bool
	// retired has when we finished with each container lately, since its events may arrive after that.
	retired  map[string]time.Time
	stops    map[string]Stop
	runs     map[string]Run
	removals map[ServiceID]Removal
	watchers map[*watcher]bool
}

// New starts following an engine's events, until life ends.
func New(life context.Context, config Config) (*Backend, error) {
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
		labels:   labelCache{images: map[string]imageFacts{}, declarations: map[deployedService]declaration{}},
		retiring: map[string]bool{}, retired: map[string]time.Time{},
		stops: map[string]Stop{}, runs: map[string]Run{}, removals: map[ServiceID]Removal{},
		watchers: map[*watcher]bool{},
	}
	go b.followEvents(life)
	context.AfterFunc(life, b.closeIdleConnections)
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

// Retiring returns the IDs of the containers that we are stopping or removing.
func (b *Backend) Retiring() map[string]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.retiring)
}

// Wait returns once no container is Retiring.
func (b *Backend) Wait() { b.retirements.Wait() }
