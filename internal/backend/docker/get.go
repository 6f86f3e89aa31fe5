package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/containerd/errdefs/pkg/errhttp"
)

// get decodes the reply to a call that the client has no method for.
func (c *Client) get(ctx context.Context, call url.URL, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.urlOf(call), nil)
	if err != nil {
		return err
	}
	response, err := c.HTTPClient().Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the engine refused %s: %w", call.Path, errhttp.ToNative(response.StatusCode))
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
