package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"hpad/internal/manifest"
	"hpad/internal/quantity"
	"hpad/internal/tree"
	"hpad/scaler"
)

const (
	targetValue = "target-value"
	passThrough = "pass-through"
)

func (c *converter) check(name string, check *tree.Node) {
	strategies := check.Get("strategy").Entries()
	if len(strategies) != 1 {
		c.lose("check %q, which must have one strategy", name)
		return
	}
	strategy, settings := strategies[0].Key, strategies[0].Value
	metric, err := c.metric(name, check, strategy, settings)
	if err != nil {
		c.lose("check %q: %v. Without it, the count may be lower than it was", name, err)
		return
	}
	c.spec.Metrics = append(c.spec.Metrics, metric)

	threshold := c.number(settings, "threshold", defaultThreshold)
	if strategy == passThrough {
		threshold = 0
	}
	up, down := c.number(settings, "max_scale_up", math.Inf(1)), c.number(settings, "max_scale_down", math.Inf(1))
	for _, setting := range []struct {
		key        string
		own, other float64
	}{{"threshold", threshold, c.threshold}, {"max_scale_up", up, c.maxUp}, {"max_scale_down", down, c.maxDown}} {
		if len(c.spec.Metrics) > 1 && setting.own != setting.other {
			c.lose("%s, where check %q differs from those before it: an HPA has one for all its metrics, and takes the one that allows the most change", setting.key, name)
		}
	}
	c.threshold, c.maxUp, c.maxDown = min(c.threshold, threshold), max(c.maxUp, up), max(c.maxDown, down)

	for _, setting := range []struct{ key, consequence string }{
		{"query_window", "the query is asked for its present value"},
		{"query_window_offset", "put an offset in the query"},
		{"group", "the metric that wants the most replicas always wins"},
		{"schedule", "the metric counts at all times"},
	} {
		if check.Get(setting.key) != nil {
			c.lose("%s of check %q: %s", setting.key, name, setting.consequence)
		}
	}
}

func (c *converter) metric(name string, check *tree.Node, strategy string, settings *tree.Node) (manifest.Metric, error) {
	source, query := cmp.Or(check.Get("source").String(), "nomad-apm"), strings.TrimSpace(check.Get("query").String())
	level := c.number(settings, "target", 0)
	switch {
	case strategy != targetValue && strategy != passThrough:
		return manifest.Metric{}, fmt.Errorf("an HPA has nothing like the strategy %q", strategy)
	case query == "":
		return manifest.Metric{}, errors.New("it has no query")
	case strategy == targetValue && level < 0.001:
		return manifest.Metric{}, errors.New("an HPA's target is at least 0.001")
	case source == "nomad-apm" && strategy == targetValue:
		return c.resourceMetric(query, level)
	case !strings.Contains(source, "prom"):
		return manifest.Metric{}, fmt.Errorf("hpad has no source like %q for %s", source, strategy)
	}

	external := &manifest.CustomMetric{Metric: manifest.Identifier{Name: name, Query: query}}
	if source != "prometheus" {
		external.Metric.Source = source
		c.differ("the agent's config needs a prometheus block named %q", source)
	}
	if strategy == passThrough {
		// One replica for each unit of the value.
		external.Target = manifest.MetricTarget{Type: manifest.TargetType(scaler.AverageValueTarget), AverageValue: c.quantity("target", 1)}
		c.differ("a pass-through value with a fraction is rounded up, not down")
	} else {
		external.Target = manifest.MetricTarget{Type: manifest.TargetType(scaler.ValueTarget), Value: c.quantity("target", level)}
		c.differ("a query's value over its target is multiplied by the replicas that are ready, not by the count")
	}
	return manifest.Metric{Type: manifest.MetricType(scaler.ExternalMetric), External: external}, nil
}

func (c *converter) resourceMetric(query string, level float64) (manifest.Metric, error) {
	// The long form is taskgroup_avg_cpu/GROUP/JOB@NAMESPACE.
	short, of, isLong := strings.Cut(strings.TrimPrefix(query, "taskgroup_"), "/")
	own := c.carrier.Child + "/" + c.carrier.Parent
	if isLong && of != own && of != own+"@"+cmp.Or(c.carrier.Namespace, manifest.DefaultNamespace) {
		return manifest.Metric{}, errors.New("it measures something other than the group that it scales")
	}

	metric := &manifest.ResourceMetric{Name: manifest.ResourceName(scaler.CPU), Target: manifest.MetricTarget{Type: manifest.TargetType(scaler.AverageValueTarget)}}
	switch short {
	case "avg_cpu": // in percent of one core
		metric.Target.AverageValue = c.quantity("target", level/100)
	case "avg_memory": // in bytes
		metric.Target.AverageValue = c.quantity("target", level)
	case "avg_cpu-allocated", "avg_memory-allocated":
		percent := int(math.Round(min(level, math.MaxInt32)))
		metric.Target = manifest.MetricTarget{Type: manifest.TargetType(scaler.UtilizationTarget), AverageUtilization: &percent}
		if float64(percent) != level {
			c.differ("the target of %v%% is rounded to %d%%", level, percent)
		}
	default:
		return manifest.Metric{}, fmt.Errorf("an HPA averages CPU or memory over the replicas, which %q does not", query)
	}
	if strings.Contains(short, "memory") {
		metric.Name = manifest.ResourceName(scaler.Memory)
		c.differ("memory is the resident set, where the Nomad Autoscaler counts the file cache too: expect lower values")
	} else {
		c.differ("CPU is an average over the sync period, and replicas that are starting are left out")
	}
	return manifest.Metric{Type: manifest.MetricType(scaler.ResourceMetric), Resource: metric}, nil
}

func (c *converter) quantity(what string, value float64) *quantity.Quantity {
	milli := quantity.Round(value)
	if math.Abs(float64(milli)-value*1000) > 1e-6*math.Abs(value*1000) {
		c.differ("the %s of %v is rounded to %v", what, value, float64(milli)/1000)
	}
	return new(quantity.FromMilli(milli))
}
