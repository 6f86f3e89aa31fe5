package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/status"
)

const timeout = time.Minute

// Client reaches an agent at a host:port or a URL.
type Client struct{ Address string }

// Policies returns every policy with its status.
func (c Client) Policies(ctx context.Context) ([]status.Object, error) {
	return list[status.Object](ctx, c, policiesRoute)
}

// Problems returns what keeps policies from being found or read.
func (c Client) Problems(ctx context.Context) ([]status.Problem, error) {
	return list[status.Problem](ctx, c, problemsRoute)
}

// Events returns those of every policy, by when each last happened.
func (c Client) Events(ctx context.Context) ([]status.Event, error) {
	return list[status.Event](ctx, c, eventsRoute)
}

// Metrics returns the custom metrics of a name, or all for "".
func (c Client) Metrics(ctx context.Context, name string) (status.Metrics, error) {
	return get[status.Metrics](ctx, c, metricsRoute+"?name="+url.QueryEscape(name))
}

// Detail returns one policy with its events.
func (c Client) Detail(ctx context.Context, key manifest.Key) (status.Detail, error) {
	return get[status.Detail](ctx, c, routeOf(key))
}

// Usage measures a policy's replicas.
func (c Client) Usage(ctx context.Context, key manifest.Key) ([]status.Usage, error) {
	return list[status.Usage](ctx, c, routeOf(key)+"/usage")
}

// Pause pauses a policy.
func (c Client) Pause(ctx context.Context, key manifest.Key, request status.PauseRequest) error {
	body, err := json.Marshal(request)
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, routeOf(key)+"/pause", body)
	}
	return err
}

// Resume ends any pause of a policy.
func (c Client) Resume(ctx context.Context, key manifest.Key) error {
	_, err := c.call(ctx, http.MethodPost, routeOf(key)+"/resume", nil)
	return err
}

func routeOf(key manifest.Key) string {
	return policiesRoute + "/" + url.PathEscape(key.Namespace) + "/" + url.PathEscape(key.Name)
}

func list[T any](ctx context.Context, c Client, route string) ([]T, error) {
	all, err := get[manifest.List[T]](ctx, c, route)
	return all.Items, err
}

func get[T any](ctx context.Context, c Client, route string) (value T, err error) {
	body, err := c.call(ctx, http.MethodGet, route, nil)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("%s does not answer as an agent does: %w", c.Address, err)
	}
	return value, nil
}

func (c Client) call(ctx context.Context, method, route string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	base := strings.TrimSuffix(c.Address, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, method, base+route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no agent answers at %s: start one with `hpad agent`, or name its address with --address or HPAD_ADDR (%w)", c.Address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	// These two are the agent's own answers, and say it all.
	if response.StatusCode == http.StatusConflict || response.StatusCode == http.StatusBadRequest {
		return nil, fmt.Errorf("%.1000s", bytes.TrimSpace(answer))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s answered %s: %.300s", c.Address, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}
