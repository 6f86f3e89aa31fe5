package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
)

// usualSockets lists where engines listen unless they are told otherwise: Docker's before Podman's.
func usualSockets() []string {
	const rootful = "/var/run/docker.sock"
	if runtime.GOOS == "darwin" {
		home, _ := os.UserHomeDir() // a service may have none
		return []string{rootful, filepath.Join("/", home, ".docker/run/docker.sock"), filepath.Join(os.TempDir(), "podman/podman-machine-default-api.sock")}
	}
	// cron and `sudo -u` do not set the variable.
	own := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Geteuid()))
	return []string{rootful, filepath.Join(own, "docker.sock"), filepath.Join(own, "podman/podman.sock"), "/run/podman/podman.sock"}
}

// socketSearch connects to the first socket that accepts, and never to another. Otherwise, while the
// engine restarts, the next engine in the list would report all services as gone.
type socketSearch struct {
	paths []string
	found atomic.Pointer[string]
	// ended is closed once a socket is found.
	ended chan struct{}
}

// AwaitSearch waits for the search and returns the address that it found. It returns "" if the engine is configured, or once ctx ends.
func (b *Backend) AwaitSearch(ctx context.Context) string {
	if b.Client.search == nil {
		return ""
	}
	select {
	case <-b.Client.search.ended:
		return b.Client.DaemonHost()
	case <-ctx.Done():
		return ""
	}
}

// socket returns "" until one is found. It accepts nil.
func (s *socketSearch) socket() string {
	if s == nil || s.found.Load() == nil {
		return ""
	}
	return *s.found.Load()
}

func (s *socketSearch) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	var dialer net.Dialer
	if path := s.socket(); path != "" {
		conn, err := dialer.DialContext(ctx, "unix", path)
		if err != nil {
			return nil, unreachableError(fmt.Sprintf("cannot connect to the engine at unix://%s (%s)", path, causeOf(err)))
		}
		return conn, nil
	}

	var tried []string
	for _, path := range s.paths {
		conn, err := dialer.DialContext(ctx, "unix", path)
		if err != nil {
			tried = append(tried, fmt.Sprintf("%s (%s)", path, causeOf(err)))
			continue
		}
		if s.found.CompareAndSwap(nil, &path) {
			close(s.ended)
		}
		if s.socket() == path {
			return conn, nil
		}
		// A concurrent call has just found a different socket.
		_ = conn.Close()
		return s.dial(ctx, "", "")
	}
	return nil, unreachableError("found no Docker or Podman engine at " + strings.Join(tried, ", ") +
		": start one (Podman needs its podman.socket unit), or name it in DOCKER_HOST")
}

func causeOf(err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "no such socket"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "nothing listens"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	}
	return strings.TrimPrefix(err.Error(), "connect: ")
}
