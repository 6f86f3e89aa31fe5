package promql_test

import (
	"strings"
	"testing"

	"hpad/internal/metric/promql"
	"hpad/internal/policy/manifest"
)

func TestAddendsAreWrittenInTheQuerysOwnDialect(t *testing.T) {
	for query, want := range map[string]string{
		`sum({"queue.lag","service.name"="a"})`:        `{__name__=~"queue\\.lag","service.name"="a"}`,
		`sum(max by ("service.name") (lag))`:           `max(lag) by("service.name")`,
		`sum(max by (service.name) (lag))`:             `max(lag) by(service.name)`,
		`sum(histogram_sum (wait))`:                    `histogram_sum(wait)`,
		`sum(lag{call="histogram_count(",b='\'('})`:    `lag{call="histogram_count(",b="'("}`,
		`sum(histogram_count(a) / histogram_count(b))`: `histogram_count(a) / histogram_count(b)`,
	} {
		if got := strings.Join(parse(t, query).Addends(), "; "); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestTheSeriesInsidePrometheusOwnFunctionsAreFound(t *testing.T) {
	for _, query := range []string{`histogram_count(sum(rate(wait[1m])))`, `double_exponential_smoothing(wait[1m], 0.5, 0.5)`} {
		if got := parse(t, query).Selectors(); len(got) != 1 || got[0].Name != "wait" || got[0].Range.Seconds() != 60 {
			t.Errorf("%s: got %+v", query, got)
		}
	}
}

func TestABucketsBoundIsSelectedInBothSpellings(t *testing.T) {
	for bound, want := range map[string]string{
		"1": `le=~"1|1\\.0"`, "1.0": `le=~"1\\.0|1"`, "0.5": `le="0.5"`, "+Inf": `le="+Inf"`, "1000000": `le=~"1000000|1e\\+06"`,
	} {
		if got := promql.FromSelector(&manifest.Selector{MatchLabels: map[string]string{"le": bound}}).String(); got != want {
			t.Errorf("%s: got %s, want %s", bound, got, want)
		}
	}
}
