// Package process runs copies of commands on this host, and owns them until they have ended.
package process

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"hpad/targets"
)

// Backend holds a pool for each process block.
type Backend struct {
	life    context.Context
	output  *os.File
	pools   map[string]*Pool
	running sync.WaitGroup

	mu    sync.Mutex
	ports map[int]bool
}

// New returns a backend whose processes write to output, and are stopped when life ends.
func New(life context.Context, configs map[string]Config, output *os.File) *Backend {
	b := &Backend{life: life, output: output, pools: map[string]*Pool{}, ports: map[int]bool{}}
	for name, config := range configs {
		b.pools[name] = &Pool{Name: name, Config: config, backend: b}
	}
	return b
}

// Pool returns the pool of a process block.
func (b *Backend) Pool(name string) (*Pool, error) {
	if pool := b.pools[name]; pool != nil {
		return pool, nil
	}
	return nil, fmt.Errorf("process block %q: %w; the agent's config (-c) has %q", name, targets.ErrNotFound, slices.Sorted(maps.Keys(b.pools)))
}

// Wait returns once life has ended and every process with it.
func (b *Backend) Wait() { b.running.Wait() }

// takePort gives back the port last held, and returns a free one: the same again where it can.
// Ports are remembered, since the kernel offers one again until its process has bound it.
func (b *Backend) takePort(last int) (int, error) {
	b.releasePort(last)
	b.mu.Lock()
	defer b.mu.Unlock()
	for wanted := last; ; wanted = 0 {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: wanted})
		if err != nil && wanted == 0 {
			return 0, fmt.Errorf("finding a free port: %w", err)
		}
		if err != nil {
			continue
		}
		port := int(netip.MustParseAddrPort(listener.Addr().String()).Port())
		if err := listener.Close(); err != nil {
			return 0, err
		}
		if !b.ports[port] {
			b.ports[port] = true
			return port, nil
		}
	}
}

func (b *Backend) releasePort(port int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.ports, port)
}
