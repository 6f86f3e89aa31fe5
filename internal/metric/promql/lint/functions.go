package lint

import (
	"cmp"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"

	"hpad/internal/tree"
)

var (
	// commonFunctions are the functions that a misspelt one is compared with. MetricsQL has them all.
	commonFunctions = strings.Fields(`sum avg min max count rate irate increase delta idelta deriv changes resets topk bottomk quantile stddev
		abs absent ceil floor round clamp clamp_min clamp_max scalar vector time timestamp histogram_quantile predict_linear
		label_replace label_join count_values avg_over_time min_over_time max_over_time sum_over_time count_over_time
		last_over_time quantile_over_time stddev_over_time present_over_time absent_over_time`)
	// beyondMetricsQL are the functions and modifiers of Prometheus 3 and Thanos that it may lack.
	beyondMetricsQL = strings.Fields(`histogram_avg histogram_count histogram_sum histogram_stddev histogram_stdvar histogram_fraction
		double_exponential_smoothing info limit_ratio range max_of min_of ts_of_first_over_time ts_of_last_over_time
		ts_of_max_over_time ts_of_min_over_time fill fill_left fill_right smoothed anchored xrate xincrease xdelta`)
	// keywords may stand before a parenthesis too.
	keywords = slices.Concat(wordOperators, strings.Fields("by without on ignoring group_left group_right bool offset with"))
	// macros are the functions that MetricsQL's parser writes out, some with an argument twice.
	macros = strings.Fields("ru ttf range_median alias")
	// otherNames maps the function names of other tools to those of PromQL.
	otherNames = map[string]string{"average": "avg", "mean": "avg", "maximum": "max", "minimum": "min", "total": "sum", "derivative": "deriv"}
)

func (c *checker) functions() {
	for i, t := range c.tokens {
		name := t.lower()
		switch {
		case !c.isCall(i), c.hasTemplates, slices.Contains(keywords, name), slices.Contains(macros, name):
		case !metricsql.IsSupportedFunction(name) && !slices.Contains(beyondMetricsQL, name):
			c.unknownFunction(t)
		case name != t.text && !metricsql.IsAggrFunc(name):
			c.suspect(t.offset, "only VictoriaMetrics takes capitals in a function's name: write %s", name)
		}
	}
}

func (c *checker) unknownFunction(t token) {
	if c.slip.NeverWorks {
		return
	}
	if meant := cmp.Or(otherNames[t.lower()], tree.Nearest(t.text, slices.Concat(commonFunctions, keywords))); meant != "" {
		c.fail(t.offset, "unknown function %q; did you mean %q?", t.text, meant)
	} else {
		c.suspect(t.offset, "hpad knows no function %.64q: check that your server has it", t.text)
	}
}
