package docker

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/docker/docker/client"

	"hpad/internal/httpguard"
)

// installTransport must be the client's last option. Docker's client reads its TLS settings and its dialer for exec from an
// [http.Transport], and does not look inside a wrapper. So it gets a real Transport that passes each request on to our wrappers.
func (c *Client) installTransport(engine *client.Client) error {
	httpClient := engine.HTTPClient()
	direct, ok := httpClient.Transport.(*http.Transport)
	if !ok {
		return errors.New("the client has an unknown transport")
	}
	var err error
	if c.root, err = rootOf(engine.DaemonHost(), direct.TLSClientConfig != nil); err != nil {
		return err
	}
	next, err := c.connect(direct)
	if err != nil {
		return err
	}
	c.negotiator = &negotiator{next: next, ping: c.urlOf(url.URL{Path: "/_ping"})}
	if !isVersionPinned() {
		next = c.negotiator
	}
	next = httpguard.Guard{Next: next, Limit: limitOf}

	outer := &http.Transport{TLSClientConfig: direct.TLSClientConfig, DialContext: direct.DialContext, Protocols: new(http.Protocols)}
	outer.Protocols.SetHTTP1(true)
	outer.RegisterProtocol(c.root.Scheme, httpguard.Checker{Next: next, Routes: required, MessageField: "message"})
	httpClient.Transport = outer
	return client.WithHTTPClient(httpClient)(engine)
}

// connect sets how the transport dials the engine, and returns the RoundTripper that sends the requests.
func (c *Client) connect(direct *http.Transport) (http.RoundTripper, error) {
	if c.endpoint.isSSH() {
		link, err := newSSHLink(c.endpoint.host)
		if err != nil {
			return nil, err
		}
		direct.DialContext = link.dial
		c.pools = []*http.Transport{link.calls, link.stats, link.waits}
		return link, nil
	}
	if len(c.endpoint.sockets) > 0 {
		c.search = &socketSearch{paths: c.endpoint.sockets, ended: make(chan struct{})}
		direct.DialContext = c.search.dial
	}
	c.pools = []*http.Transport{direct}
	return direct, nil
}

func rootOf(host string, hasTLS bool) (url.URL, error) {
	address, err := client.ParseHostURL(host)
	if err != nil {
		return url.URL{}, err
	}
	root := url.URL{Scheme: "http", Host: address.Host, Path: address.Path}
	if hasTLS {
		root.Scheme = "https"
	}
	if address.Scheme == "unix" {
		root.Host = client.DummyHost
	}
	return root, nil
}

func limitOf(request *http.Request) httpguard.Limit {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/events"), strings.HasSuffix(path, "/export"):
		return httpguard.Stream
	case strings.HasSuffix(path, "/containers/json"), strings.HasSuffix(path, "/services"), strings.HasSuffix(path, "/tasks"):
		return httpguard.List
	}
	return httpguard.Single
}
