package docker

import (
	"errors"
	"net/http"
	"strings"

	"github.com/docker/docker/client"

	"hpad/internal/replies"
)

// withGuard must be the last option that changes the client. The client takes its TLS settings and its dialer for exec from an
// [http.Transport], and from no wrapper of one. So it gets one that hands each request on.
func withGuard(engine *client.Client) error {
	httpClient := engine.HTTPClient()
	inner, ok := httpClient.Transport.(*http.Transport)
	if !ok {
		return errors.New("the client has an unknown transport")
	}
	outer := &http.Transport{TLSClientConfig: inner.TLSClientConfig, DialContext: inner.DialContext, Protocols: new(http.Protocols)}
	outer.Protocols.SetHTTP1(true)
	for _, scheme := range []string{"http", "https"} {
		outer.RegisterProtocol(scheme, replies.Guard{Next: inner, Limit: limitOf})
	}
	httpClient.Transport = outer
	return client.WithHTTPClient(httpClient)(engine)
}

// noteScheme changes nothing, and must follow the other options.
func noteScheme(scheme *string) client.Opt {
	return func(engine *client.Client) error {
		*scheme = "http"
		if transport, ok := engine.HTTPClient().Transport.(*http.Transport); ok && transport.TLSClientConfig != nil {
			*scheme = "https"
		}
		return nil
	}
}

func limitOf(request *http.Request) replies.Limit {
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/events"):
		return replies.Stream
	case strings.HasSuffix(path, "/containers/json"), strings.HasSuffix(path, "/services"), strings.HasSuffix(path, "/tasks"):
		return replies.List
	}
	return replies.Single
}
