// Package process runs replicas of commands on this host. It starts each in a process group of its own, restarts it when it
// exits, measures it, and stops it even if the agent is killed. The target is in targets/process.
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
	// ctx bounds every process of the backend.
	ctx     context.Context
	output  *os.File
	pools   map[string]*Pool
	running sync.WaitGroup

	mu    sync.Mutex
	ports map[int]bool
}

// New returns a backend whose processes write to output, and are stopped when ctx ends.
func New(ctx context.Context, configs map[string]Config, output *os.File) *Backend {
	b := &Backend{ctx: ctx, output: output, pools: map[string]*Pool{}, ports: map[int]bool{}}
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

// Wait returns once the backend's context has ended and all of its processes have exited.
func (b *Backend) Wait() { b.running.Wait() }

// takePort releases a replica's last port and returns a free port, the same one if possible. The backend tracks
// the ports in use, because the kernel offers a port again until a process has bound it.
func (b *Backend) takePort(last int) (int, error) {
	b.releasePort(last)
	b.mu.Lock()
	defer b.mu.Unlock()
	for wanted := last; ; wanted = 0 {
		socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: wanted})
		if err != nil && wanted == 0 {
			return 0, fmt.Errorf("finding a free port: %w", err)
		}
		if err != nil {
			continue
		}
		port := int(netip.MustParseAddrPort(socket.Addr().String()).Port())
		if err := socket.Close(); err != nil {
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
