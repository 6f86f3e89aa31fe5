// Package promql writes users' names and values into queries, so that they stay text, and finds what a query reads.
package promql

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"hpad/internal/policy/manifest"
)

// Matcher is one condition on a label: that it has one of some values, or none of them.
// As in Prometheus, a label that is absent has the value "".
type Matcher struct {
	Label   model.LabelName
	Values  []string
	Negated bool
}

// Matchers are conditions that must all hold.
type Matchers []Matcher

var unfitForLabel = regexp.MustCompile(`[^A-Za-z0-9_]|^[0-9]`)

// Label spells a Kubernetes label key as Prometheus does: app.kubernetes.io/name is app_kubernetes_io_name.
func Label(key string) model.LabelName {
	return model.LabelName(unfitForLabel.ReplaceAllString(key, "_"))
}

// ObjectLabel is the label that names objects of a kind where no adapter rule says: ingress for an Ingress.
func ObjectLabel(object manifest.Reference) model.LabelName {
	return Label(strings.ToLower(object.Kind))
}

// OneOf is the condition that a label has one of the values.
func OneOf(label model.LabelName, values ...string) Matcher {
	return Matcher{Label: label, Values: values}
}

// FromSelector returns the conditions of a selector, which may be nil.
func FromSelector(selector *manifest.Selector) Matchers {
	var matchers Matchers
	for _, r := range selector.Requirements() {
		m := Matcher{Label(r.Key), r.Values, r.Operator == manifest.NotIn || r.Operator == manifest.Exists}
		if len(m.Values) == 0 {
			m.Values = []string{""}
		}
		if m.Label == model.BucketLabel || m.Label == model.QuantileLabel {
			m.Values = withFloatSpellings(m.Values)
		}
		matchers = append(matchers, m)
	}
	return matchers
}

// withFloatSpellings returns each whole number as both 1 and 1.0. Prometheus 3 stores 1.0, and other servers store what the exporter wrote.
func withFloatSpellings(values []string) []string {
	all := slices.Clone(values)
	for _, value := range values {
		number, err := strconv.ParseFloat(value, 64)
		if err != nil {
			continue
		}
		short := strconv.FormatFloat(number, 'g', -1, 64)
		spellings := []string{short}
		if !strings.ContainsAny(short, ".eIN") {
			spellings = append(spellings, short+".0")
		}
		for _, spelling := range spellings {
			if !slices.Contains(all, spelling) {
				all = append(all, spelling)
			}
		}
	}
	return all
}

// Series selects the series of a name, whatever characters that has.
func Series(name string, matchers Matchers) string {
	if !IsPlainName(name) {
		matchers = slices.Concat(Matchers{OneOf(model.MetricNameLabel, name)}, matchers)
		name = ""
	}
	if len(matchers) == 0 {
		return name
	}
	return name + "{" + matchers.String() + "}"
}

// IsPlainName reports whether a series' name can stand in a query as it is. Inf and NaN would be numbers.
func IsPlainName(name string) bool {
	_, err := strconv.ParseFloat(name, 64)
	return model.LegacyValidation.IsValidMetricName(name) && err != nil
}

func (ms Matchers) String() string {
	parts := make([]string, len(ms))
	for i, m := range ms {
		parts[i] = m.String()
	}
	return strings.Join(parts, ",")
}

// Match applies the conditions to a series' labels.
func (ms Matchers) Match(labels model.Metric) bool {
	return !slices.ContainsFunc(ms, func(m Matcher) bool { return slices.Contains(m.Values, string(labels[m.Label])) == m.Negated })
}

func (m Matcher) String() string {
	return formatLabel(m.Label) + operator(len(m.Values) > 1, m.Negated) + `"` + m.Text() + `"`
}

// Grouping returns a clause that keeps series apart if they differ in one of the labels.
// Servers disagree on how a name such as service.name is written there, so with one of those it keeps all series apart.
func Grouping(labels ...model.LabelName) string {
	if slices.ContainsFunc(labels, func(label model.LabelName) bool { return formatLabel(label) != string(label) }) {
		return "without ()"
	}
	return fmt.Sprintf("by (%s)", model.LabelNames(labels))
}

// formatLabel quotes a name that only Prometheus 3 allows, such as service.name.
func formatLabel(label model.LabelName) string {
	if model.LegacyValidation.IsValidLabelName(string(label)) {
		return string(label)
	}
	return strconv.Quote(string(label))
}

func operator(isPattern, negated bool) string {
	switch {
	case isPattern && negated:
		return "!~"
	case isPattern:
		return "=~"
	case negated:
		return "!="
	}
	return "="
}

// otherQuotes are escaped too, since a rule's template may put the text between any of PromQL's three.
var otherQuotes = strings.NewReplacer("'", `\x27`, "`", `\x60`)

// Text returns what goes between the quotes: the single value, or a regular expression that matches exactly the values.
func (m Matcher) Text() string {
	values := slices.Clone(m.Values)
	if len(values) > 1 {
		for i, value := range values {
			values[i] = regexp.QuoteMeta(value)
		}
	}
	quoted := strconv.Quote(strings.Join(values, "|"))
	return otherQuotes.Replace(quoted[1 : len(quoted)-1])
}
