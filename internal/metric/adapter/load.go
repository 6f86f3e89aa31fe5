// Package adapter reads the rules of the Prometheus Adapter, and turns a metric's name into the query that they give it.
package adapter

import (
	"regexp"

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
	rules        []*Rule
	problems     tree.Problems
	budget       *tree.Budget
	checkedBytes int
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
				l.problems = append(l.problems, problems...)
				if config != nil {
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
		l.decode(node.Get("rules"), "rules", &values)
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
	l.decode(node, "", &config)
	l.list(config.Rules, "rules", false)
	l.list(config.ExternalRules, "externalRules", true)
}

func (l *loader) decode(node *tree.Node, path string, into any) {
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
		rule := compiler{&d, l.budget, &l.checkedBytes}.rule(spec)
		rule.origin = item.Pos
		rule.external = external
		l.rules = append(l.rules, rule)
		l.problems = append(l.problems, d.Problems...)
	}
}
