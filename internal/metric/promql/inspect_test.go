package promql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/promql"
)

func parse(t *testing.T, text string) promql.Query {
	t.Helper()
	query, err := promql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return query
}

func TestSelectorsAreThoseAboutThePresent(t *testing.T) {
	for query, want := range map[string]string{
		`vector(10) + 3`: "",
		`sum by (pod) (rate(x{code=~"5..",a!=""}[2m]))`: `x{code=~"5..",a!=""} accumulates 2m0s`,
		`sum(x) / count(x) + y`:                         "x; y",
		`{__name__=~"a|b"}`:                             `{__name__=~"a|b"}`,
		`{"queue.size","service.name"="a"}`:             `{__name__="queue.size","service.name"="a"}`,
		`quantile_over_time(0.9, x[10m])`:               "x 10m0s",
		`increase(x[1d] offset 1m)`:                     "x accumulates 24h0m0s, 1m0s ago",
		`avg_over_time(rate(x[1m])[10m:30s])`:           "x accumulates 11m0s",
		`max_over_time(rate(x[1m])[1h:])`:               "x accumulates 1m0s",
		`rate(sum(x)[5m:])`:                             "x accumulates 5m0s",
		`x offset 1w + y @ 100`:                         "",
		`last_over_time(x[1h]) + avg_over_time(y[1d])`:  "x sparse 1h0m0s",
		`max_over_time(x[1h])`:                          "",
	} {
		var got []string
		for _, selector := range parse(t, query).Selectors() {
			text := selector.Series()
			if selector.Accumulates {
				text += " accumulates"
			}
			if selector.Sparse {
				text += " sparse"
			}
			if selector.Range > 0 {
				text += fmt.Sprint(" ", selector.Range)
			}
			if selector.Offset > 0 {
				text += fmt.Sprint(", ", selector.Offset, " ago")
			}
			got = append(got, text)
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestMatchersGoDownToTheInputsThatPassTheirLabelsOn(t *testing.T) {
	selector := parse(t, `recorded{team="a",tier=~"web|api"}`).Selectors()[0]
	for _, c := range []struct{ rule, tier, want string }{
		{`sum by (team) (rate(x[1m]))`, "web", `x{team="a"}`},
		{`sum without (team) (x)`, "web", `x`},
		{`sum(x)`, "web", `x`},
		{`x / y`, "api", `x{team="a"}; y{team="a"}`},
		{`label_replace(x, "team", "$1", "owner", "(.*)")`, "web", `x`},
		{`x`, "webs", ``},
	} {
		var got []string
		if behind, records := selector.Behind(parse(t, c.rule), model.LabelSet{"tier": model.LabelValue(c.tier)}); records {
			for _, input := range behind.Selectors() {
				got = append(got, input.Series())
			}
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
	}
}

func TestRecordedRatesAreKnownByTheirNames(t *testing.T) {
	for name, want := range map[string]bool{
		"job:served:rate5m": true, "job:served:sum_rate": true, "job:served:increase1h:sum": true,
		"rate5m": false, "job:bitrate:sum": false, "job:queue:sum": false,
	} {
		if got := (promql.Selector{Name: name}).IsNamedAsRate(); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestAddendsAreLevelsThatTheQueryAddsUp(t *testing.T) {
	for query, want := range map[string]string{
		`clamp_min(sum(lag), 0)`:            "lag",
		`avg(latest - committed)`:           "latest - committed",
		`a + b + 1`:                         "a; b",
		`max(lag) - sum(rate(x[1m]))`:       "",
		`sum(x + 60 * deriv(x[5m]))`:        "x",
		`sum(x - x offset 1m)`:              "",
		`sum(predict_linear(x[5m], 60))`:    "",
		`sum(last_over_time(lag[5m])) or 0`: "last_over_time(lag[5m])",
	} {
		if got := strings.Join(parse(t, query).Addends(), "; "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
