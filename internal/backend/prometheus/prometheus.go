// Package prometheus is the client of one Prometheus server.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"golang.org/x/oauth2"

	"hpad/internal/replies"
	"hpad/internal/secret"
	"hpad/internal/tree"
)

// Config is one prometheus block of the agent's config: a URL, and Prometheus' own HTTP client settings.
type Config struct {
	URL string `json:"url"`
	config.HTTPClientConfig
}

const urlRule = "must be a URL such as http://127.0.0.1:9090"

// SetDefaults implements [tree.Defaulter].
func (c *Config) SetDefaults() { c.HTTPClientConfig = config.DefaultHTTPClientConfig }

// Check reports the mistakes in the block at path.
func (c *Config) Check(d *tree.Decoder, path string) {
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		d.Errorf(path+".url", urlRule)
	}
	if err := c.Validate(); err != nil {
		d.Errorf(path, "%v", err)
	}
}

// Server is safe for concurrent use.
type Server struct {
	api     v1.API
	vectors answers[model.Vector]
	samples answers[model.Matrix]
	rules   ruleCache
}

// New makes no call to the server.
func New(c Config) (*Server, error) {
	httpClient, err := config.NewClientFromConfig(c.HTTPClientConfig, "hpad")
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(c.URL)
	if err != nil {
		return nil, errors.New("the url " + urlRule)
	}
	httpClient.Transport = replies.Guard{Next: httpClient.Transport, Limit: limitOf, Secrets: secret.InURL(address)}
	client, err := api.NewClient(api.Config{Address: c.URL, Client: httpClient})
	if err != nil {
		return nil, err
	}
	return &Server{api: v1.NewAPI(client)}, nil
}

func limitOf(request *http.Request) replies.Limit {
	switch path.Base(request.URL.Path) {
	case "series", "query_range", "rules":
		return replies.List
	}
	return replies.Single
}

// Query evaluates PromQL at the server's present time. A scalar comes back as one series without labels.
// Callers who ask the same at the same moment share one result, which they must not change.
func (s *Server) Query(ctx context.Context, query string) (model.Vector, error) {
	return s.vectors.get(ctx, query, s.query)
}

func (s *Server) query(ctx context.Context, query string) (model.Vector, error) {
	value, warnings, _, err := s.api.Query(ctx, query, time.Time{})
	if err != nil {
		return nil, withoutRequest(err)
	}
	if err := partial(warnings); err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case model.Vector:
		return value, nil
	case *model.Scalar:
		return model.Vector{{Value: value.Value}}, nil
	}
	return nil, errors.New("the result is not an instant vector or a scalar")
}

// Samples returns the stored samples that a range selector such as x[5m] selects. Callers share results as with Query.
func (s *Server) Samples(ctx context.Context, selector string) (model.Matrix, error) {
	return s.samples.get(ctx, selector, func(ctx context.Context, selector string) (model.Matrix, error) {
		value, warnings, _, err := s.api.Query(ctx, selector, time.Time{})
		if err != nil {
			return nil, withoutRequest(err)
		}
		matrix, _ := value.(model.Matrix) // a range selector has no other type of result
		return matrix, partial(warnings)
	})
}

// QueryRange evaluates PromQL at each step from start to end. A server gives at most 11,000 steps at once.
func (s *Server) QueryRange(ctx context.Context, query string, start, end time.Time, step time.Duration) (model.Matrix, error) {
	value, warnings, _, err := s.api.QueryRange(ctx, query, v1.Range{Start: start, End: end, Step: step})
	if err != nil {
		return nil, withoutRequest(err)
	}
	matrix, _ := value.(model.Matrix) // a range has no other type of result
	return matrix, partial(warnings)
}

// Series lists the series that match a selector and have had a sample lately.
func (s *Server) Series(ctx context.Context, selector string, within time.Duration) ([]model.LabelSet, error) {
	series, warnings, _, err := s.api.Series(ctx, []string{selector}, time.Now().Add(-within), time.Time{})
	if err != nil {
		return nil, withoutRequest(err)
	}
	return series, partial(warnings)
}

// Names lists the names of the series that have had a sample lately.
func (s *Server) Names(ctx context.Context, within time.Duration) ([]string, error) {
	values, warnings, _, err := s.api.LabelValues(ctx, model.MetricNameLabel, nil, time.Now().Add(-within), time.Time{})
	if err != nil {
		return nil, withoutRequest(err)
	}
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return names, partial(warnings)
}

// partial is the error for a reply with warnings. A server that could not reach some of its data answers 200, with the rest.
func partial(warnings v1.Warnings) error {
	if len(warnings) == 0 {
		return nil
	}
	return fmt.Errorf("the result may be partial: %s", strings.Join(warnings, "; "))
}

// withoutRequest drops the URL from a transport's error: it may hold a secret, or the whole query again.
func withoutRequest(err error) error {
	// That server's reply passes no guard, and may repeat the client's secret.
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the OAuth2 server gives no token, and answers %d: check the oauth2 settings", refusal.Response.StatusCode)
	}
	request, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if forToken, ok := errors.AsType[*url.Error](request.Err); ok {
		return fmt.Errorf("the OAuth2 server does not answer (%w): check that it runs, and token_url", forToken.Err)
	}
	return fmt.Errorf("the Prometheus server does not answer (%w): check that it runs, and its URL", request.Err)
}
