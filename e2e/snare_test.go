//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"hpad/e2e/internal/lab"
)

// snareMode is which half of a call a snare holds.
type snareMode bool

const (
	holdRequest snareMode = false
	holdReply   snareMode = true
)

// snare is a proxy that holds the first call to match a pattern, and passes all others on.
type snare struct {
	t *testing.T
	// address is a host:port.
	address  string
	upstream http.RoundTripper
	pattern  *regexp.Regexp
	mode     snareMode

	sprung, holding, ended atomic.Bool
	// verdict takes whether a held request goes on to the server. Its caller gets an error either way.
	verdict chan bool
}

// newSnare takes an http:// or unix:// server, and a pattern for "METHOD /path".
func newSnare(t *testing.T, server string, mode snareMode, pattern string) *snare {
	t.Helper()
	network, address, _ := strings.Cut(strings.Replace(server, "http:", "tcp:", 1), "://")
	s := &snare{t: t, mode: mode, pattern: regexp.MustCompile(pattern), verdict: make(chan bool)}
	s.upstream = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport:    s,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(proxy.Close)
	s.address = proxy.Listener.Addr().String()
	return s
}

func (s *snare) RoundTrip(request *http.Request) (*http.Response, error) {
	if !s.pattern.MatchString(request.Method+" "+request.URL.Path) || s.sprung.Swap(true) {
		return s.upstream.RoundTrip(request)
	}
	defer s.ended.Store(true)
	// The call must outlive its sender.
	request = request.WithContext(s.t.Context())
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	if s.mode == holdReply {
		s.send(request)
	}
	s.holding.Store(true)
	select {
	case deliver := <-s.verdict:
		if deliver {
			s.send(request)
		}
	case <-s.t.Context().Done():
	}
	return nil, errors.New("the snare kept the reply")
}

func (s *snare) send(request *http.Request) {
	reply, err := s.upstream.RoundTrip(request)
	if err != nil {
		s.t.Errorf("the held call: %v", err)
		return
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusBadRequest {
		s.t.Errorf("the held call: %s", reply.Status)
	}
}

func (s *snare) awaitCatch() {
	s.t.Helper()
	awaitEqual(s.t, "a call to "+s.pattern.String(), s.holding.Load, true)
}

// fail ends the held call with an error.
func (s *snare) fail() { s.verdict <- false }

// deliver sends the held request, and returns once the server has answered it.
func (s *snare) deliver() {
	s.t.Helper()
	s.verdict <- true
	awaitEqual(s.t, "the held call to end", s.ended.Load, true)
}

func snareDocker(t *testing.T, docker *lab.Docker, mode snareMode, pattern string) (*snare, []string) {
	t.Helper()
	s := newSnare(t, docker.Host, mode, pattern)
	return s, []string{"DOCKER_HOST=tcp://" + s.address}
}
