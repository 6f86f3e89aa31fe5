package docker

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/cli/cli/connhelper"

	"hpad/internal/text"
)

const (
	// Each connection is an ssh process. Three pools have this many at most, and the rest are for hooks.
	sshPoolSize     = 8
	maxSSHProcesses = 32
	// sshd begins to drop connections once 10 are logging in.
	parallelLogins = 4
	// loginTimeout covers the waits that ssh's own timeouts do not, such as a jump host or a key that waits for a touch.
	loginTimeout = 20 * time.Second
	// After a failure no login is tried for this long, or a thousand policies would each try their own.
	loginCooldown = 5 * time.Second
	// A login costs far more than a call, so connections outlast the pause between syncs.
	sshIdleTimeout = 5 * time.Minute
)

// sshFlags allow no prompt. They give up on a host within a sync's 10 s, so that it can tell why, and on a silent link after 15 s.
var sshFlags = []string{"-o", "BatchMode=yes", "-o", "ConnectTimeout=7", "-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=2"}

// sshLink reaches an engine as the docker command does, through `ssh HOST docker system dial-stdio`.
type sshLink struct {
	host   string
	helper *connhelper.ConnectionHelper
	// Stats can take a second each, and a stop its whole grace period. Neither may keep the other calls waiting.
	calls, stats, waits *http.Transport
	// processes and logins are semaphores.
	processes, logins chan struct{}
	lastFailure       atomic.Pointer[failedLogin]
}

type failedLogin struct {
	at  time.Time
	err error
}

func newSSHLink(host string) (*sshLink, error) {
	helper, err := connhelper.GetConnectionHelperWithSSHOpts(host, slices.Clone(sshFlags))
	if err != nil {
		return nil, err
	}
	l := &sshLink{host: host, helper: helper, processes: make(chan struct{}, maxSSHProcesses), logins: make(chan struct{}, parallelLogins)}
	pool := func() *http.Transport {
		return &http.Transport{DialContext: l.dial, MaxConnsPerHost: sshPoolSize, MaxIdleConnsPerHost: sshPoolSize, IdleConnTimeout: sshIdleTimeout}
	}
	l.calls = pool()
	l.stats = pool()
	l.waits = pool()
	return l, nil
}

// RoundTrip implements [http.RoundTripper].
func (l *sshLink) RoundTrip(request *http.Request) (*http.Response, error) {
	switch call := path.Base(request.URL.Path); {
	case call == "stats":
		return l.stats.RoundTrip(request)
	case call == "stop", call == "events" && !request.URL.Query().Has("until"):
		return l.waits.RoundTrip(request)
	}
	return l.calls.RoundTrip(request)
}

func (l *sshLink) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if err := acquire(ctx, l.logins); err != nil {
		return nil, err
	}
	defer func() { <-l.logins }()
	if last := l.lastFailure.Load(); last != nil && time.Since(last.at) < loginCooldown {
		return nil, last.err
	}
	conn, err := l.logIn(ctx)
	if err != nil && ctx.Err() == nil {
		err = unreachableError(fmt.Sprintf("cannot reach the engine at %s: %s", l.host, sshMessage(err)))
		l.lastFailure.Store(&failedLogin{time.Now(), err})
	}
	return conn, err
}

// logIn returns a connection that the engine has answered on. Only then is it known whether ssh got through.
func (l *sshLink) logIn(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("ssh gave no answer within %s", loginTimeout))
	defer cancel()
	if acquire(ctx, l.processes) != nil {
		return nil, fmt.Errorf("all %d ssh connections are in use", maxSSHProcesses)
	}
	process, err := l.helper.Dialer(ctx, "", "")
	if err != nil {
		<-l.processes
		return nil, err
	}
	conn := &sshConn{Conn: process, ended: func() { <-l.processes }}
	answered := make(chan error, 1)
	go func() { answered <- pingOn(conn) }()
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func acquire(ctx context.Context, tokens chan struct{}) error {
	select {
	case tokens <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func pingOn(conn net.Conn) error {
	// If ssh has already ended, the read tells why.
	_, _ = io.WriteString(conn, "HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 1<<20)), &http.Request{Method: http.MethodHead})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// sshMessage returns what ssh or the remote command printed, without the helper's guesses about it.
func sshMessage(err error) string {
	message := err.Error()
	if _, printed, _ := strings.Cut(message, "stderr="); strings.TrimSpace(printed) != "" {
		message = printed
	}
	// Docker's client would take the lower-case words for its own failure to connect.
	message = strings.NewReplacer("connection refused", "Connection refused", "dial unix", "socket").Replace(message)
	return text.Clip(strings.Join(strings.Fields(message), " "), text.MessageSize)
}

// sshConn is one ssh process.
type sshConn struct {
	net.Conn
	closing sync.Once
	ended   func()
}

// Close does not wait for the process, which may take seconds to end.
func (c *sshConn) Close() error {
	c.closing.Do(func() {
		go func() {
			defer c.ended()
			_ = c.Conn.Close()
		}()
	})
	return nil
}
