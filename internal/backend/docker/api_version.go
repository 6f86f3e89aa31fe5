package docker

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/versions"
)

// newestPrefix is the version prefix that Docker's client puts in the path of each request.
const newestPrefix = "/v" + api.DefaultVersion + "/"

// negotiator sends each request at the newest API version that both sides speak. Docker's client negotiates only once, and an engine that
// is upgraded or downgraded later may refuse that version: 29.0 accepts none below 1.44, and 20.10 none above 1.41.
type negotiator struct {
	next http.RoundTripper
	// ping is the URL that tells the engine's version.
	ping string
	// agreed is nil until the engine has answered. It is empty if the engine names no version, and requests then carry none.
	agreed atomic.Pointer[string]
}

// RoundTrip implements [http.RoundTripper].
func (n *negotiator) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.Contains(request.URL.Path, newestPrefix) {
		return n.next.RoundTrip(request)
	}
	version, err := n.version(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := n.next.RoundTrip(atVersion(request, version))
	if err != nil {
		return nil, err
	}
	latest, isNamed := n.learn(response)
	if response.StatusCode != http.StatusBadRequest {
		return response, nil
	}
	// The engine names its version in each reply, but a proxy may drop that.
	if !isNamed {
		latest, err = n.ask(request.Context())
	}

	// The engine refuses a version before it acts, so a write is safe to repeat too.
	if again := atVersion(request, latest); err == nil && latest != version && rewind(again) {
		_ = response.Body.Close()
		return n.next.RoundTrip(again)
	}
	return response, nil
}

func (n *negotiator) version(ctx context.Context) (string, error) {
	if agreed := n.agreed.Load(); agreed != nil {
		return *agreed, nil
	}
	return n.ask(ctx)
}

func (n *negotiator) ask(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.ping, nil)
	if err != nil {
		return "", err
	}
	response, err := n.next.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	// A connection is used again only if its reply was read.
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10)
	version, isNamed := n.learn(response)
	// A failure that names no version may come from a proxy whose engine has yet to start, so only a success is remembered.
	if !isNamed && response.StatusCode == http.StatusOK {
		n.agreed.Store(new(""))
	}
	return version, nil
}

// learn agrees on a version, if the reply names the engine's.
func (n *negotiator) learn(response *http.Response) (version string, isNamed bool) {
	version = response.Header.Get("Api-Version")
	if !versionFormat.MatchString(version) {
		return "", false
	}
	if versions.GreaterThan(version, api.DefaultVersion) {
		version = api.DefaultVersion
	}
	n.agreed.Store(new(version))
	return version, true
}

var versionFormat = regexp.MustCompile(`^\d{1,3}\.\d{1,3}$`)

func atVersion(request *http.Request, version string) *http.Request {
	prefix := "/"
	if version != "" {
		prefix = "/v" + version + "/"
	}
	request = request.Clone(request.Context())
	request.URL.Path = strings.Replace(request.URL.Path, newestPrefix, prefix, 1)
	return request
}

// rewind restores the body of a request that was already sent, and reports whether it could.
func rewind(request *http.Request) bool {
	if request.Body == nil || request.Body == http.NoBody {
		return true
	}
	if request.GetBody == nil {
		return false
	}
	var err error
	request.Body, err = request.GetBody()
	return err == nil
}
