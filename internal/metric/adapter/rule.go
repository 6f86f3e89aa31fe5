package adapter

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// Rule says which series are offered under which names, and how each is queried.
type Rule struct {
	origin   tree.Pos
	external bool

	seriesQuery string
	filters     []filter
	name        *regexp.Regexp
	as          string

	overrides  map[string]groupResource
	label      *template.Template
	namespaced bool
	query      *template.Template
}

type filter struct {
	pattern *regexp.Regexp
	wanted  bool
}

// groupResource is a kind of Kubernetes object. It is also the argument of resources.template.
type groupResource struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
}

var (
	pods       = groupResource{Resource: "pod"}
	namespaces = groupResource{Resource: "namespace"}
)

func resourceOf(object manifest.Reference) groupResource {
	group, _, hasGroup := strings.Cut(object.APIVersion, "/")
	if !hasGroup {
		group = ""
	}
	return groupResource{group, strings.ToLower(object.Kind)}
}

// queryArguments are what metricsQuery may use.
type queryArguments struct {
	Series            string
	LabelMatchers     string
	LabelValuesByName map[string]string
	GroupBy           string
	GroupBySlice      []string
}

// metricName returns the name that the rule offers a series under, if it offers it.
func (r *Rule) metricName(series string) (string, bool) {
	match := r.name.FindStringSubmatchIndex(series)
	if match == nil || !promql.IsPlainName(series) || slices.ContainsFunc(r.filters, func(f filter) bool { return f.pattern.MatchString(series) != f.wanted }) {
		return "", false
	}
	return string(r.name.ExpandString(nil, r.as, series, match)), true
}

var oneSeriesName = regexp.MustCompile(`^\s*([\w:]+)|__name__\s*=\s*"([\w:]+)"`)

// literalSeries returns the one name that the seriesQuery asks for, and "" if it may find several.
func (r *Rule) literalSeries() string {
	if match := oneSeriesName.FindStringSubmatch(r.seriesQuery); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// labelFor returns the label that names objects of a kind, or "". There is no cluster to ask for
// plurals or for the groups that a kind has moved between, so an override matches by resource alone.
func (r *Rule) labelFor(kind groupResource) model.LabelName {
	singular := kind.Resource
	spellings := []string{singular, singular + "s", singular + "es", strings.TrimSuffix(singular, "y") + "ies"}
	for _, label := range slices.Sorted(maps.Keys(r.overrides)) {
		if slices.Contains(spellings, strings.ToLower(r.overrides[label].Resource)) {
			return promql.Label(label)
		}
	}
	label, err := render(r.label, kind)
	if err != nil {
		return ""
	}
	return promql.Label(label)
}

func (r *Rule) expand(series string, matchers promql.Matchers, groupBy model.LabelName) (string, error) {
	arguments := queryArguments{Series: series, LabelMatchers: matchers.String(), LabelValuesByName: map[string]string{}, GroupBy: string(groupBy)}
	if groupBy != "" {
		arguments.GroupBySlice = []string{string(groupBy)}
	}
	for _, m := range matchers {
		arguments.LabelValuesByName[string(m.Label)] = m.Text()
	}
	// With no matchers, {<<.LabelMatchers>>,code="200"} must lose its comma too.
	const none = "\x00"
	arguments.LabelMatchers = cmp.Or(arguments.LabelMatchers, none)
	query, err := render(r.query, arguments)
	return strings.TrimSpace(noMatchers.ReplaceAllString(query, "")), err
}

var noMatchers = regexp.MustCompile(`\x00(\s*,)?`)
