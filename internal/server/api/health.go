package api

import (
	"context"
	"net/http"
)

// Healthy returns the error that /healthz reports, if any.
func (c Client) Healthy(ctx context.Context) error {
	_, err := c.call(ctx, http.MethodGet, "/healthz", nil)
	return err
}
