//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"hpad/e2e/internal/lab"
)

// behindProxy returns an address at which each request passes before, on its way to the server.
func behindProxy(t *testing.T, address string, before func(*http.Request)) string {
	t.Helper()
	upstream, err := url.Parse(address)
	lab.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1000}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return serveProxy(t, proxy, before).URL
}

// serveProxy reads each request whole before it goes on. The server closes a request's body once the
// reply begins, and a proxy that is still reading that body then cuts the reply short.
func serveProxy(t *testing.T, proxy *httputil.ReverseProxy, before func(*http.Request)) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		before(r) // it may read the body
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}
