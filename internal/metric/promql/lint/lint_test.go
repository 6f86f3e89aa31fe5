package lint_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hpad/internal/metric/promql/lint"
)

var valid = []string{
	`sum by (alloc_id) (rate(http_requests_total{job="api", code=~"5..",}[1m]))`,
	"SUM(a) BY (b) # “a comment” with $var and (\n/ 2",
	`max(shop:latency_seconds:p95) or vector(0)`,
	`sum(rate(a[5m] offset -1h30m)) > bool 1e-3`,
	`max_over_time(rate(a[1m])[10m:30s] @ end())`,
	`avg_over_time((a + b)[5m:])`,
	`(a) / on (b) group_left (c) (d)`,
	`label_replace(a, "b", "$1 ${name}", "c", "(?P<name>.*)")`,
	`a{queue="größe", b='it\'s', c=~"\\d+\\.x$", d=~` + "`\\$HOME[$a]`" + `, e!~"a$|b", f=~"\\$x"}`,
	`a{b="}", c="(", d="#", e=~"[[:alpha:]]+"}`,
	`a>=-1 and b==+Inf and c!=0x1F and d<=.5`,
	`mem_total-mem_free + a - b + c-time() + d-1`,
	`a{q="x", q="x", q!="y", q=~"x|z"} + a{q="y"}`,
	`a{city="SÃO PAULO", b="ÚŽAS", c="Ärger à Åre"} # grÃ¶ÃŸe`,
	`histogram_quantile(0.95, sum by (job, le) (rate(a_bucket[1m]))) + quantile(1, a)`,
	`histogram_quantile(95 / 100, sum without (pod) (rate(a_bucket[1m])))`,
	// Prometheus 3.
	`histogram_quantile(0.9, sum(rate(native_seconds[1m])))`,
	`{"http.server.duration", "service.name"="shop"}`,
	`sum by ("service.name") (rate({"a.b"}[300]))`,
	`histogram_count(rate(a[1m])) + histogram_sum(rate(a[1m])) + 1_000`,
	`double_exponential_smoothing(a[5m], 0.5, 0.5)`,
	`info(rate(a[2m]), {k8s_cluster_name=~".+"})`,
	`limit_ratio(0.1, a) + fill(0) b`,
	`rate(a[max_of(step(), 1m)])`,
	`increase(a[5m] anchored)`,
	// MetricsQL and Thanos.
	`WITH (f(x) = rate(x[w]), w = 5m, j = "api", common = {job=j}) sum(f(a{common}))`,
	`sum(rate(a{b="c" or d="e"}[5i]) keep_metric_names) default 0`,
	`größe.total / 2Ki + a\-b + rollup_rate(c[1.5h], "max")`,
	`topk_max(3, a) if (b > 0)`,
	`a * on (b) group_left (*) prefix "c_" d`,
	`histogram_quantile(0.9, sum(rate(a_bucket{q="x" or q="y"}[1m])) by (vmrange))`,
	`ru(free, total)`,
	`a[5m] offset 1h + 1`,
	`sum(xrate(a[1m]))`,
}

func TestValidQueriesOfEveryDialectPass(t *testing.T) {
	for _, query := range valid {
		if slip, found := lint.Query(query); found {
			t.Errorf("%s: %s", query, slip.Message)
		}
	}
}

func TestWhatCanNeverWorkIsMarked(t *testing.T) {
	for query, want := range map[string]string{
		`sum(größe{queue=“mail”})`:        `at character 17, this is a curly quote (U+201C): write a plain "`,
		`a{b="mail”}`:                     "at character 10, this is a curly quote",
		`a{b=‘c’}`:                        "write a plain '",
		"sum\u00a0by (a) (b)":             "at character 4, this is a no-break",
		"sum(a\u200b)":                    "invisible character (U+200B)",
		`a – b`:                           "typographic dash",
		`a × 2`:                           "write *",
		`sum(a);`:                         `";" is not PromQL`,
		`a{b=\"c\"}`:                      "backslash is left over",
		`sum(rate(a[1m])`:                 "at character 4, this ( is never closed",
		`sum(a))`:                         "closes nothing",
		`rate(a{b="c"[1m])`:               "while a { is open: add a }",
		`a{b="c}`:                         `this " is never closed`,
		`rate(a[$__rate_interval])`:       "$__rate_interval is Grafana's",
		`a > $limit`:                      "$limit is a placeholder",
		`a{b=~"$job"}`:                    "$job looks like a placeholder",
		`a{b=~"${job:regex}-.*"}`:         "${job:regex} looks like",
		`sum(<<.Series>>{<<.Labels>>})`:   "<<.Series>> is a placeholder",
		`a > {{ .Values.limit }}`:         "{{ .Values.limit }} is a placeholder",
		`a{b=="c"}`:                       "== does not match a label: write =",
		`a{b~="c"}`:                       "write =~",
		`a{b>"5"}`:                        "matched only with",
		`a{b=c}`:                          "must be in quotes",
		`a{code=500}`:                     "must be in quotes",
		`a{b: "c"}`:                       `write b="c"`,
		`a{b="c" d="e"}`:                  "a comma must come",
		`a{b="c" and d="e"}`:              "a comma must come",
		`a{app-name="c"}`:                 "name has no -",
		`a{b=~"*.c"}`:                     "write .* for any text",
		`a{b=~"(c"}`:                      "missing closing )",
		`a{b=~"(?!c).*"}`:                 "with !~",
		`a{b=~"\d+"}`:                     "double each backslash",
		`up = 1`:                          "write ==",
		`a && b`:                          "write and",
		`a > 70%`:                         "this % has nothing on its right",
		`rate(a[5min])`:                   `"5min" is neither`,
		`rate(a[5 m])`:                    "with no space",
		`rate(a[])`:                       "range is empty",
		`a offset 1hr`:                    `"1hr" is neither`,
		`a{b="c"}[5m]`:                    "list of samples",
		`(sum(a)[5m:1m] offset 1m)`:       "list of samples",
		`"sum(a)"`:                        "is a string",
		" # nothing":                      "has no expression",
		`sum(grÃ¶ÃŸe)`:                    `at character 7, this is "Ã¶", which is "ö" read in the wrong encoding`,
		`a{b=â€œcâ€}`:                     `which is "“"`,
		`a{q="x",q="y"}`:                  `write q=~"x|y"`,
		`a{q!="x",q="x"}`:                 "cannot both be",
		`histogram_quantile(95, a)`:       "write 0.95",
		`quantile(99, jobs-waiting)`:      "no number for 99",
		`quantile_over_time(50, a[5m])`:   "from 0 to 1",
		`summ(a)`:                         `did you mean "sum"?`,
		`histogram_quantil(0.9, a)`:       `did you mean "histogram_quantile"?`,
		`average(a)`:                      `did you mean "avg"?`,
		`sum(a{b="c–d"}) withot (e)`:      `did you mean "without"?`,
		`sum(rate(a[1m])) group by (b) (`: "never closed",
	} {
		if slip, _ := lint.Query(query); !slip.NeverWorks || !strings.Contains(slip.Message, want) {
			t.Errorf("%s: got %+v, want %q", query, slip, want)
		}
	}
}

func TestWhatSomeServerTakesIsOnlySuspect(t *testing.T) {
	for query, want := range map[string]string{
		`a{topic="$SYS"}`:            "$SYS looks like a placeholder",
		`a{b="{{ .Release.Name }}"}`: "looks like a placeholder",
		`a{b="shop–web"}`:            "at character 10, the label's value has a typographic dash",
		"a{b=\"c\u200b\"}":           "invisible",
		`a{b="web.*"}`:               "write =~",
		`a{b="grÃ¶ÃŸe"}`:             `at character 8, this is "Ã¶", which is "ö"`,
		`straÃŸe`:                    `which is "ß"`,
		`{"æ—¥"}`:                    `which is "日"`,
		`sum(jobs-waiting{a="b"})`:   "at character 9, this - subtracts waiting from jobs",
		`shop-jobs_total`:            "subtracts",
		`histogram_quantile(0.9, sum(rate(a_bucket[1m])))`:     "needs the label le",
		`histogram_quantile(0.9, sum without (le) (a_bucket))`: "needs the label le",
		`sum(rate(a))`:                     "rate has no range",
		`sum(a[5m])`:                       "sum is applied to a range",
		`rate(sum(a)[5m])`:                 "a range follows an expression",
		`Rate(a[1m])`:                      "write rate",
		`rate(a[5M])`:                      "write 5m",
		`seasonal_forecast(a[1d])`:         "knows no function",
		`sum(a) by b`:                      "cannot parse",
		strings.Repeat("a+", 10_000) + "a": "limit of 16 KiB",
	} {
		if slip, _ := lint.Query(query); slip.NeverWorks || !strings.Contains(slip.Message, want) {
			t.Errorf("%.100s: got %+v, want %q", query, slip, want)
		}
	}
}

func TestAQueryForEachReplicaMustKeepALabelThatNamesOne(t *testing.T) {
	for query, works := range map[string]bool{
		`rate(a[1m])`:                   true,
		`SUM(a) BY (job, pod)`:          true,
		`sum without (pod) (a)`:         true,
		`topk(3, a)`:                    true,
		`a / scalar(sum(b))`:            true,
		`sum(b) * on () group_right a`:  true,
		`sum by (pod) (a) or vector(0)`: true,
		`label_replace(sum by (task) (a), "pod", "$1", "task", "(.*)")`: true,
		`sum(rate(a[1m]))`:                                false,
		`avg by (job) (a) * 100`:                          false,
		`sum without (pod, instance) (a)`:                 false,
		`sum(a) / count(b) or vector(0)`:                  false,
		`sum by (pod) (max(a))`:                           false,
		`max_over_time(sum(a)[5m:])`:                      false,
		`histogram_quantile(0.9, sum by (le) (a_bucket))`: false,
	} {
		slip, found := lint.Query(query, "pod", "instance")
		if found == works || found && (!slip.NeverWorks || !strings.Contains(slip.Message, "names one (pod, instance)")) {
			t.Errorf("%s: got %+v", query, slip)
		}
	}
}

func TestNoDamagedQueryPanics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		query := rapid.SampledFrom(valid).Draw(t, "query")
		from := rapid.IntRange(0, len(query)).Draw(t, "from")
		to := rapid.IntRange(from, len(query)).Draw(t, "to")
		query = query[:from] + rapid.StringMatching(`[][(){}"'$\\=~:“ a1]{0,3}`).Draw(t, "insert") + query[to:]
		if slip, found := lint.Query(query); found != (slip.Message != "") {
			t.Fatalf("%q: found is %v for %+v", query, found, slip)
		}
	})
}
