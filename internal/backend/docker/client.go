package docker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"hpad/internal/text"
)

// Client wraps Docker's client of one engine. It hides how the engine is reached and which
// API version it speaks, and it clips the free text in replies.
type Client struct {
	*client.Client
	endpoint endpoint
	// root is the URL that the API's paths are below.
	root url.URL
	// search is nil if the config or the environment names the engine.
	search     *socketSearch
	negotiator *negotiator
	// pools have the open connections.
	pools []*http.Transport
}

// newClient makes no request.
func newClient(to endpoint) (*Client, error) {
	c := &Client{endpoint: to}
	options := []client.Opt{client.WithHost(to.clientHost()), client.WithVersionFromEnv()}
	if to.certs != "" {
		options = append(options, client.WithTLSClientConfig(
			filepath.Join(to.certs, "ca.pem"), filepath.Join(to.certs, "cert.pem"), filepath.Join(to.certs, "key.pem")))
	}
	var err error
	c.Client, err = client.NewClientWithOpts(append(options, c.installTransport)...)
	return c, err
}

// DaemonHost returns the engine's address, as DOCKER_HOST would give it.
func (c *Client) DaemonHost() string {
	if found := c.search.socket(); found != "" {
		return "unix://" + found
	}
	return c.endpoint.host
}

// ClientVersion returns the API version that calls are made at.
func (c *Client) ClientVersion() string {
	if agreed := c.negotiator.agreed.Load(); agreed != nil && !isVersionPinned() {
		return cmp.Or(*agreed, c.Client.ClientVersion())
	}
	return c.Client.ClientVersion()
}

func isVersionPinned() bool { return os.Getenv(client.EnvOverrideAPIVersion) != "" }

// Close ends the idle connections. The client opens others if it is used again.
func (c *Client) Close() error {
	for _, pool := range c.pools {
		pool.CloseIdleConnections()
	}
	return nil
}

// urlOf completes the address of a call that the client has no method for.
func (c *Client) urlOf(call url.URL) string {
	call.Scheme = c.root.Scheme
	call.Host = c.root.Host
	call.Path = path.Join(c.root.Path, call.Path)
	return call.String()
}

// ContainerExecAttach hijacks a connection, and so bypasses the transport that sets the API version. It
// therefore uses a second client that is pinned to the negotiated version.
func (c *Client) ContainerExecAttach(ctx context.Context, id string, options container.ExecAttachOptions) (types.HijackedResponse, error) {
	dial := c.Dialer()
	attacher, err := client.NewClientWithOpts(client.WithHost(c.Client.DaemonHost()), client.WithVersion(c.ClientVersion()),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }))
	if err != nil {
		return types.HijackedResponse{}, err
	}
	return attacher.ContainerExecAttach(ctx, id, options)
}

// Info describes the engine and its host.
func (c *Client) Info(ctx context.Context) (system.Info, error) {
	info, err := c.Client.Info(ctx)
	clip(&info.Name, &info.Swarm.Error)
	return info, withoutURL(err)
}

// ContainerList lists containers.
func (c *Client) ContainerList(ctx context.Context, options container.ListOptions) ([]container.Summary, error) {
	containers, err := pastRemovals(func() ([]container.Summary, error) { return c.Client.ContainerList(ctx, options) })
	return containers, withoutURL(err)
}

// ContainerInspect describes a container.
func (c *Client) ContainerInspect(ctx context.Context, id string) (container.InspectResponse, error) {
	found, err := pastRemovals(func() (container.InspectResponse, error) { return c.Client.ContainerInspect(ctx, id) })
	if err != nil {
		return container.InspectResponse{}, withoutURL(err)
	}
	if found.State.Running && found.State.Health == nil && hasHealthCheck(found.Config) {
		return container.InspectResponse{}, errors.New("the reply is incomplete: it has no State.Health")
	}
	clip(&found.State.Error)
	if health := found.State.Health; health != nil {
		for _, check := range health.Log {
			clip(&check.Output)
		}
	}
	return found, nil
}

func hasHealthCheck(config *container.Config) bool {
	check := config.Healthcheck
	return check != nil && len(check.Test) > 1 && (check.Test[0] == "CMD" || check.Test[0] == "CMD-SHELL")
}

// ServiceList lists a swarm's services.
func (c *Client) ServiceList(ctx context.Context, options swarm.ServiceListOptions) ([]swarm.Service, error) {
	services, err := c.Client.ServiceList(ctx, options)
	for _, service := range services {
		if update := service.UpdateStatus; update != nil {
			clip(&update.Message)
		}
	}
	return services, withoutURL(err)
}

// TaskList lists a swarm's tasks.
func (c *Client) TaskList(ctx context.Context, options swarm.TaskListOptions) ([]swarm.Task, error) {
	tasks, err := c.Client.TaskList(ctx, options)
	for i := range tasks {
		clip(&tasks[i].Status.Err, &tasks[i].Status.Message)
	}
	return tasks, withoutURL(err)
}

func clip(messages ...*string) {
	for _, message := range messages {
		*message = text.Clip(*message, text.MessageSize)
	}
}

// unreachableError says why no connection was made. It must not unwrap to an error of the net package,
// nor quote one, or Docker's client replaces it with a guess of its own.
type unreachableError string

func (e unreachableError) Error() string { return string(e) }

// withoutURL drops the request's URL from an error that says the engine is unreachable, since that is true of every request.
func withoutURL(err error) error {
	if unreachable, ok := errors.AsType[unreachableError](err); ok {
		return unreachable
	}
	return err
}
