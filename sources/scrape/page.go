package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"hpad/internal/promql"
	"hpad/internal/replies"
	"hpad/internal/tree"
)

// client uses no proxy and follows no redirect, so that it reaches nothing but the replica.
// It keeps no connection, since one could hold up a replica's graceful stop.
var client = &http.Client{
	Timeout:       5 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: replies.Guard{
		Next:  &http.Transport{DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, DisableKeepAlives: true},
		Limit: replies.Page.Always,
	},
}

// page is a metrics page, by family.
type page map[string]*dto.MetricFamily

// fetchFirst tries each URL, from the one that last answered. A container in several networks may be in reach through only one.
func fetchFirst(ctx context.Context, urls []string, last *string) (p page, err error) {
	start := max(slices.Index(urls, *last), 0)
	for _, url := range slices.Concat(urls[start:], urls[:start]) {
		if p, err = fetch(ctx, url); err == nil {
			*last = url
			break
		}
	}
	return p, err
}

func fetch(ctx context.Context, url string) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", url, err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		// The parser's message quotes the page, which may be one that holds secrets.
		fault, _ := errors.AsType[expfmt.ParseError](err)
		return nil, fmt.Errorf("%s is not in Prometheus' text format, at line %d", url, fault.Line)
	}
	return families, nil
}

// series returns the matching series of a name, and says whether they count up. One with no timestamp of its own has the timestamp 0.
func (p page) series(name string, matchers promql.Matchers) (samples model.Vector, isCounter bool, err error) {
	// A histogram's or summary's _count and _sum are in the family of the name before that.
	family := p[name]
	for _, suffix := range []string{"_count", "_sum"} {
		if family == nil {
			family = p[strings.TrimSuffix(name, suffix)]
		}
	}
	if family == nil {
		if meant := tree.Nearest(name, slices.Sorted(maps.Keys(p))); meant != "" {
			return nil, false, fmt.Errorf("there is no series %s; did you mean %q?", name, meant)
		}
		return nil, false, fmt.Errorf("there is no series %s", name)
	}

	// Extraction fails only on a type that the text format does not have.
	samples, _ = expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
	samples = slices.DeleteFunc(samples, func(s *model.Sample) bool {
		return string(s.Metric[model.MetricNameLabel]) != name || !matchers.Match(s.Metric)
	})
	if len(samples) == 0 {
		return nil, false, fmt.Errorf("no series matches %s", promql.Series(name, matchers))
	}
	switch family.GetType() {
	case dto.MetricType_GAUGE:
		return samples, false, nil
	case dto.MetricType_UNTYPED:
		return samples, strings.HasSuffix(name, "_total"), nil
	}
	return samples, name != family.GetName() || family.GetType() == dto.MetricType_COUNTER, nil
}
