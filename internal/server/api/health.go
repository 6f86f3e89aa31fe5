package api

import (
	"context"
	"net/http"
)

// Healthy fails as /healthz does.
func (c Client) Healthy(ctx context.Context) error {
	_, err := c.call(ctx, http.MethodGet, "/healthz", nil)
	return err
}
