package adapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/policy/manifest"
)

const (
	// relistAfter is how often the catalog looks for new series, and how far back it looks. The Prometheus Adapter uses the same time.
	relistAfter = 10 * time.Minute
	// While a metric has no data, its series are looked for this often.
	retryAfter  = 10 * time.Second
	listTimeout = time.Minute
)

// Lister finds the series that match a selector and have had a sample lately.
type Lister interface {
	Series(ctx context.Context, selector string, within time.Duration) ([]model.LabelSet, error)
}

// Catalog holds the metrics that the rules make of one server's series. It is safe for concurrent use.
type Catalog struct {
	// ctx bounds the listings that run in the background.
	ctx    context.Context
	server Lister

	mu     sync.Mutex
	rules  []*Rule
	latest *listing
	// listingDone closes when the running listing ends. It is nil while none runs.
	listingDone chan struct{}
}

// listing is the result of asking the server for the series of every rule. It never changes once it is made.
type listing struct {
	at    time.Time
	rules []*Rule
	// byRule holds each rule's metrics. A rule keeps its last ones while its seriesQuery fails.
	byRule [][]*Metric
	err    error
}

// NewCatalog returns a catalog that does not contact the server until its first use.
func NewCatalog(ctx context.Context, rules []*Rule, server Lister) *Catalog {
	return &Catalog{ctx: ctx, rules: rules, server: server}
}

// HasRules reports whether the catalog could offer anything.
func (c *Catalog) HasRules() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.rules) > 0
}

// SetRules replaces the rules. The old ones answer until the series have been listed for the new.
func (c *Catalog) SetRules(rules []*Rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = rules
}

// Find returns the adapter metric for a policy's metric. As in the Prometheus Adapter, the last matching rule wins.
// If nothing matches and a rule could not be listed, Find returns that error, since the rule may have matched.
func (c *Catalog) Find(ctx context.Context, metric manifest.Metric) (adapterMetric *Metric, found bool, err error) {
	adapterMetrics, err := c.list(ctx, relistAfter, false)
	for _, adapterMetric := range slices.Backward(adapterMetrics) {
		if adapterMetric.serves(metric) {
			return adapterMetric, true, nil
		}
	}
	return nil, false, cmp.Or(err, c.unmatchedRuleError(metric))
}

// unmatchedRuleError returns an error if a rule is clearly meant for the metric, but found no series.
// Querying the bare series would then be wrong: it may be a counter of which the rule takes the rate.
func (c *Catalog) unmatchedRuleError(metric manifest.Metric) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rule := range slices.Backward(c.rules) {
		name, offered := rule.metricName(rule.literalSeries())
		if offered && name == metric.Custom().Metric.Name && rule.external == (metric.External != nil) {
			return fmt.Errorf("the rule at %s is for this metric, but no series has both what its seriesQuery asks and the label that its resources map: "+
				"change the rule's labels to those that your Prometheus has; the seriesQuery is: %s", rule.origin, rule.seriesQuery)
		}
	}
	return nil
}

// RelistSoon has the series listed again. A source calls it when a metric has no data, since the series may have changed.
func (c *Catalog) RelistSoon() { c.refresh(retryAfter) }

// AdapterMetrics returns every metric that the rules give now, and the first error of any rule.
func (c *Catalog) AdapterMetrics(ctx context.Context) ([]*Metric, error) {
	return c.list(ctx, retryAfter, true)
}

func (c *Catalog) list(ctx context.Context, maxAge time.Duration, wait bool) ([]*Metric, error) {
	latest, done := c.refresh(maxAge)
	if done != nil && (latest == nil || wait) {
		select {
		case <-done:
			latest, _ = c.refresh(relistAfter)
		case <-ctx.Done():
			return nil, fmt.Errorf("listing the series of the adapter rules: %w", ctx.Err())
		}
	}
	return slices.Concat(latest.byRule...), latest.err
}

// refresh starts a listing in the background if the latest is too old, so that only the first sync has to wait for one.
func (c *Catalog) refresh(maxAge time.Duration) (latest *listing, done <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil && c.latest.err != nil {
		maxAge = time.Second
	}
	if c.listingDone == nil && (c.latest == nil || time.Since(c.latest.at) > maxAge || !slices.Equal(c.latest.rules, c.rules)) {
		c.listingDone = make(chan struct{})
		go c.relist(c.rules, c.latest)
	}
	return c.latest, c.listingDone
}

func (c *Catalog) relist(rules []*Rule, last *listing) {
	ctx, cancel := context.WithTimeout(c.ctx, listTimeout)
	defer cancel()
	next := &listing{rules: rules, byRule: make([][]*Metric, len(rules))}
	if last != nil && slices.Equal(last.rules, rules) {
		copy(next.byRule, last.byRule)
	}
	found := map[string][]model.LabelSet{}
	for i, rule := range rules {
		series, listed := found[rule.seriesQuery]
		if !listed {
			var err error
			if series, err = c.server.Series(ctx, rule.seriesQuery, relistAfter); err != nil {
				next.err = cmp.Or(next.err, fmt.Errorf("the seriesQuery of the rule at %s: %w", rule.origin, err))
				continue
			}
		}
		found[rule.seriesQuery] = series
		next.byRule[i] = rule.adapterMetrics(series)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	next.at = time.Now()
	close(c.listingDone)
	c.latest = next
	c.listingDone = nil
}
