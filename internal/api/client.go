package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/status"
)

const timeout = 30 * time.Second

// Client reaches an agent at a host:port or a URL.
type Client struct{ Address string }

// Policies returns every policy with its status.
func (c Client) Policies(ctx context.Context) ([]status.Object, error) {
	list, err := get[manifest.List[status.Object]](ctx, c, policiesRoute)
	return list.Items, err
}

// Problems returns what keeps policies from being found or read.
func (c Client) Problems(ctx context.Context) ([]status.Problem, error) {
	list, err := get[manifest.List[status.Problem]](ctx, c, problemsRoute)
	return list.Items, err
}

// Metrics returns the custom metrics of a name, or all for "".
func (c Client) Metrics(ctx context.Context, name string) (status.Metrics, error) {
	return get[status.Metrics](ctx, c, metricsRoute+"?name="+url.QueryEscape(name))
}

func get[T any](ctx context.Context, c Client, route string) (body T, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	base := strings.TrimSuffix(c.Address, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+route, nil)
	if err != nil {
		return body, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return body, fmt.Errorf("no agent answers at %s: start one with `hpad agent`, or name its address with --address or HPAD_ADDR (%w)", c.Address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return body, fmt.Errorf("%s answered %s: %s", c.Address, response.Status, strings.TrimSpace(string(reason)))
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return body, fmt.Errorf("%s does not answer as an agent does: %w", c.Address, err)
	}
	return body, nil
}
