package adapter

import (
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/internal/tree"
	"hpad/scaler"
)

// Metric is a metric that a rule makes of one series name.
type Metric struct {
	Metric, Series string

	rule *Rule
	// labels holds every label that any of the series has, and namespaces holds the values of the namespace label.
	labels     map[model.LabelName]bool
	namespaces map[string]bool
}

// Rule is where the rule was written.
func (o *Metric) Rule() tree.Pos { return o.rule.origin }

// PodLabel returns the label that names a series' replica, or "" if this cannot serve a Pods metric.
func (o *Metric) PodLabel() model.LabelName { return o.labelFor(pods) }

// ObjectLabel returns the label that names objects of the given kind, or "" if the series have none.
func (o *Metric) ObjectLabel(object manifest.Reference) model.LabelName {
	return o.labelFor(resourceOf(object))
}

// Type returns the type of metric that this mainly serves. A Pods metric may serve as an Object metric too.
func (o *Metric) Type() scaler.MetricType {
	switch {
	case o.rule.external:
		return scaler.ExternalMetric
	case o.PodLabel() != "":
		return scaler.PodsMetric
	}
	return scaler.ObjectMetric
}

func (o *Metric) labelFor(kind groupResource) model.LabelName {
	if label := o.rule.labelFor(kind); !o.rule.external && o.labels[label] {
		return label
	}
	return ""
}

func (o *Metric) serves(metric manifest.Metric) bool {
	switch {
	case o.Metric != metric.Custom().Metric.Name:
		return false
	case metric.Object != nil:
		return o.ObjectLabel(metric.Object.DescribedObject) != ""
	}
	return o.Type() == scaler.MetricType(metric.Type)
}

// Query expands the rule for a metric. Replicas are the values that a Pods metric's label may have.
//
// Namespaces are what the policy's namespace may be called, the likeliest first. Outside a cluster,
// series often have no namespace at all, and then none is asked for.
func (o *Metric) Query(metric manifest.Metric, namespaces []string, replicas []string) (string, error) {
	matchers := promql.FromSelector(metric.Custom().Metric.Selector)
	isNamespace := metric.Object != nil && metric.Object.DescribedObject.Kind == "Namespace"
	if len(o.namespaces) > 0 && !isNamespace && (o.rule.namespaced || !o.rule.external) {
		known := max(slices.IndexFunc(namespaces, func(name string) bool { return o.namespaces[name] }), 0)
		matchers = append(matchers, promql.OneOf(o.rule.namespaceLabel(), namespaces[known]))
	}
	var groupBy model.LabelName
	switch {
	case metric.Pods != nil:
		groupBy = o.PodLabel()
		matchers = append(matchers, promql.OneOf(groupBy, replicas...))
	case metric.Object != nil:
		groupBy = o.ObjectLabel(metric.Object.DescribedObject)
		matchers = append(matchers, promql.OneOf(groupBy, metric.Object.DescribedObject.Name))
	}
	return o.rule.expand(o.Series, matchers, groupBy)
}

// Preview expands the rule for no policy in particular: over all the series, by replica if they have one.
func (o *Metric) Preview() (string, error) {
	var matchers promql.Matchers
	if label := o.PodLabel(); label != "" {
		matchers = promql.Matchers{{Label: label, Values: []string{""}, Negated: true}}
	}
	return o.rule.expand(o.Series, matchers, o.PodLabel())
}

func (r *Rule) namespaceLabel() model.LabelName { return r.labelFor(namespaces) }

// adapterMetrics groups the series that a rule's seriesQuery found by their names.
func (r *Rule) adapterMetrics(found []model.LabelSet) []*Metric {
	var adapterMetrics []*Metric
	bySeries := map[string]*Metric{}
	namespaceLabel := r.namespaceLabel()
	for _, labels := range found {
		series := string(labels[model.MetricNameLabel])
		adapterMetric, seen := bySeries[series]
		if !seen {
			if metric, offered := r.metricName(series); offered && len(series) <= text.MessageSize {
				adapterMetric = &Metric{metric, series, r, map[model.LabelName]bool{}, map[string]bool{}}
				adapterMetrics = append(adapterMetrics, adapterMetric)
			}
			bySeries[series] = adapterMetric
		}
		if adapterMetric == nil {
			continue
		}
		for label := range labels {
			adapterMetric.labels[label] = true
		}
		if namespace := labels[namespaceLabel]; namespace != "" {
			adapterMetric.namespaces[string(namespace)] = true
		}
	}
	slices.SortFunc(adapterMetrics, func(a, b *Metric) int { return strings.Compare(a.Series, b.Series) })
	return adapterMetrics
}
