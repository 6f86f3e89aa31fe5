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

// compiler checks a rule's patterns and templates when the rule is loaded, so that a mistake does not wait for a sync to show.
type compiler struct {
	*tree.Decoder
	budget *tree.Budget
	// checkedBytes counts the bytes of the queries of all rules.
	checkedBytes *int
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

// checkQueries warns of slips in a rule's two queries. It fills the template of metricsQuery with a sample series first.
func (c compiler) checkQueries(seriesQuery string, metricsQuery *template.Template) {
	queries := map[string]string{"seriesQuery": seriesQuery}
	if !c.Faulted("metricsQuery") {
		sample := queryArguments{Series: "series", LabelMatchers: `a="b"`, GroupBy: "a", GroupBySlice: []string{"a"}}
		if query, err := render(metricsQuery, sample); err == nil {
			queries["metricsQuery"] = query
		}
	}
	for path, query := range queries {
		// Only a file with far more rules than anyone writes by hand reaches this limit.
		const mostChecked = 512 << 10
		*c.checkedBytes += len(query)
		if *c.checkedBytes > mostChecked {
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
