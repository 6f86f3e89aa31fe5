// Package adapter reads the rules of the Prometheus Adapter, and turns a metric's name into the query that they give it.
package adapter

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"text/template"

	"hpad/internal/metric/promql/lint"
	"hpad/internal/tree"
)

// ruleSpec is a rule as the adapter's config has it.
type ruleSpec struct {
	SeriesQuery   string `json:"seriesQuery"`
	SeriesFilters []struct {
		Is    string `json:"is"`
		IsNot string `json:"isNot"`
	} `json:"seriesFilters"`
	Resources struct {
		Template   string                   `json:"template"`
		Overrides  map[string]groupResource `json:"overrides"`
		Namespaced *bool                    `json:"namespaced"`
	} `json:"resources"`
	Name struct {
		Matches string `json:"matches"`
		As      string `json:"as"`
	} `json:"name"`
	MetricsQuery string `json:"metricsQuery"`
}

// Load reads a Helm values file, the adapter's own config, or a ConfigMap that holds that.
func Load(path string) ([]*Rule, tree.Problems) {
	file := tree.ReadFile(path)
	l := loader{problems: file.Problems, budget: tree.FileBudget()}
	for _, document := range file.Documents {
		l.document(document)
	}
	if l.rules == nil && l.problems == nil {
		l.problems.Errorf(tree.Pos{File: path, Line: 1, Column: 1}, "",
			"holds no adapter rule: expected rules.custom or rules.external as in Helm values, rules or externalRules as in the adapter's config, or a ConfigMap of that")
	}
	return l.rules, l.problems
}

type loader struct {
	rules    []*Rule
	problems tree.Problems
	budget   *tree.Budget
	checked  int
}

func (l *loader) document(node *tree.Node) {
	switch kind := node.Get("kind").String(); {
	case kind == "List":
		for _, item := range node.Get("items").Elements() {
			l.document(item)
		}
	case kind == "ConfigMap":
		for _, f := range node.Get("data").Entries() {
			if mentionsRules.MatchString(f.Value.Text) {
				config, problems := tree.ReadEmbedded(f.Value, tree.Join("data", f.Key))
				if l.problems = append(l.problems, problems...); config != nil {
					l.config(config)
				}
			}
		}
	case kind != "": // a ClusterRole has rules too
	case node.Get("prometheus-adapter") != nil: // the values of a chart that includes the adapter's
		l.document(node.Get("prometheus-adapter"))
	case node.Get("rules") != nil && node.Get("rules").Kind == tree.Object:
		var values struct {
			Custom   *tree.Node `json:"custom"`
			External *tree.Node `json:"external"`
			Default  *tree.Node `json:"default"`
			Existing *tree.Node `json:"existing"`
			Resource *tree.Node `json:"resource"`
		}
		decode(l, node.Get("rules"), "rules", &values)
		l.list(values.Custom, "rules.custom", false)
		l.list(values.External, "rules.external", true)
	case node.Get("rules") != nil || node.Get("externalRules") != nil:
		l.config(node)
	}
}

var mentionsRules = regexp.MustCompile(`\bseriesQuery\b`)

func (l *loader) config(node *tree.Node) {
	var config struct {
		Rules         *tree.Node `json:"rules"`
		ExternalRules *tree.Node `json:"externalRules"`
		// CPU and memory come from the backends.
		ResourceRules *tree.Node `json:"resourceRules"`
	}
	decode(l, node, "", &config)
	l.list(config.Rules, "rules", false)
	l.list(config.ExternalRules, "externalRules", true)
}

func decode[T any](l *loader, node *tree.Node, path string, into *T) {
	var d tree.Decoder
	d.Decode(node, path, into)
	l.problems = append(l.problems, d.Problems...)
}

func (l *loader) list(list *tree.Node, path string, external bool) {
	if list != nil && list.Kind != tree.List {
		l.problems.Errorf(list.Pos, path, "must be a list, not %s", list.Kind)
	}
	for i, item := range list.Elements() {
		if l.problems.IsFull() {
			return
		}
		var spec ruleSpec
		var d tree.Decoder
		d.Decode(item, tree.Index(path, i), &spec)
		rule := compiler{&d, l.budget, &l.checked}.rule(spec)
		rule.origin, rule.external = item.Pos, external
		l.rules = append(l.rules, rule)
		l.problems = append(l.problems, d.Problems...)
	}
}

// compiler checks a rule's patterns and templates, so that none can fail first in the night.
type compiler struct {
	*tree.Decoder
	budget *tree.Budget
	// checked counts the bytes of the queries of all rules.
	checked *int
}

func (c compiler) rule(spec ruleSpec) *Rule {
	for path, value := range map[string]string{"seriesQuery": spec.SeriesQuery, "metricsQuery": spec.MetricsQuery} {
		if value == "" {
			c.Errorf(path, "is required")
		}
	}
	rule := &Rule{
		seriesQuery: spec.SeriesQuery,
		name:        c.pattern("name.matches", cmp.Or(spec.Name.Matches, ".*")),
		as:          spec.Name.As,
		overrides:   spec.Resources.Overrides,
		namespaced:  spec.Resources.Namespaced == nil || *spec.Resources.Namespaced,
		label:       c.template("resources.template", spec.Resources.Template, groupResource{}),
		query:       c.template("metricsQuery", spec.MetricsQuery, queryArguments{GroupBySlice: []string{""}}),
	}
	c.checkQueries(spec.SeriesQuery, rule.query)
	for i, f := range spec.SeriesFilters {
		path := tree.Index("seriesFilters", i)
		if (f.Is == "") == (f.IsNot == "") {
			c.Errorf(path, "takes either is or isNot")
		}
		rule.filters = append(rule.filters, filter{c.pattern(path, f.Is+f.IsNot), f.Is != ""})
	}
	switch groups := rule.name.NumSubexp(); {
	case rule.as != "":
	case groups == 0:
		rule.as = "$0"
	case groups == 1:
		rule.as = "$1"
	default:
		c.Errorf("name.as", "is required, since name.matches has more than one group")
	}
	return rule
}

func (c compiler) pattern(path, text string) *regexp.Regexp {
	var pattern *regexp.Regexp
	err := c.budget.Spend(patternSize(text), 0)
	if err == nil {
		pattern, err = regexp.Compile(text)
	}
	if err != nil {
		c.Errorf(path, "%v", err)
		return regexp.MustCompile("")
	}
	return pattern
}

var countedRepeat = regexp.MustCompile(`\{(?:\d*,)?(\d{1,4}),?\}`)

// patternSize estimates how many steps a pattern compiles to. One that is repeated, as by {1000}, is written out that often.
func patternSize(text string) int {
	const mostRepeats = 1000 // RE2 allows no more, even of nested ones
	repeats := 1
	for _, match := range countedRepeat.FindAllStringSubmatch(text, -1) {
		count, _ := strconv.Atoi(match[1])
		repeats = min(repeats*max(count, 1), mostRepeats)
	}
	const stepsPerValue = 4
	return len(text) * repeats / stepsPerValue
}

// checkQueries finds the slips in a rule's two queries, the second as it would be for some series.
func (c compiler) checkQueries(seriesQuery string, metricsQuery *template.Template) {
	queries := map[string]string{"seriesQuery": seriesQuery}
	if !c.Faulted("metricsQuery") {
		sample := queryArguments{Series: "series", LabelMatchers: `a="b"`, GroupBy: "a", GroupBySlice: []string{"a"}}
		if query, err := render(metricsQuery, sample); err == nil {
			queries["metricsQuery"] = query
		}
	}
	for path, query := range queries {
		// Past that, a file has far more rules than anyone writes by hand.
		const mostChecked = 512 << 10
		if *c.checked += len(query); *c.checked > mostChecked {
			return
		}
		if slip, found := lint.Query(query); found && slip.NeverWorks {
			slip.Message = fmt.Sprintf("in `%.200s`: %s", query, slip.Message)
			c.WarnOfSlip(path, slip)
		}
	}
}

// template parses a template, and runs it once on a sample to find the mistakes that parsing misses.
func (c compiler) template(path, text string, sample any) *template.Template {
	parsed, err := parseTemplate(path, text)
	if err == nil {
		_, err = render(parsed, sample)
	}
	if err != nil {
		c.Errorf(path, "%v", err)
	}
	return parsed
}
