//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/prometheus"
)

// past is a real Prometheus with prepared samples, whose clock a test sets. Times are seconds from the present, 0.
type past struct {
	t        *testing.T
	present  int64
	samples  strings.Builder
	server   *backend.Server
	rules    []*adapter.Rule
	clock    atomic.Int64
	requests atomic.Int64
	// recordingRules are in YAML. Without them, the server lacks their route.
	recordingRules string
	ruleRequests   atomic.Int64
	// refused is a word for which a request is made invalid.
	refused atomic.Pointer[string]
}

func newPast(t *testing.T) *past {
	t.Helper()
	// The server's clock is far from the host's, which must not matter.
	// A subquery steps on whole minutes, so the present is one: its steps then meet the same samples in each run.
	return &past{t: t, present: time.Now().Add(-6 * time.Hour).Truncate(time.Minute).Unix()}
}

// add gives a series a sample at each step of a stretch.
func (p *past) add(series string, from, to, step int64, value func(at int64) float64) {
	for at := from; at <= to; at += step {
		fmt.Fprintf(&p.samples, "%s %v %d\n", series, value(at), p.present+at)
	}
}

// gauge has one value, every 15 s of a stretch.
func (p *past) gauge(series string, from, to int64, value float64) {
	p.add(series, from, to, 15, func(int64) float64 { return value })
}

// counter grows by 10 a second.
func (p *past) counter(series string, from, to, step int64) {
	p.add(series, from, to, step, func(at int64) float64 { return float64(10 * (at + 100_000)) })
}

func (p *past) start() {
	p.t.Helper()
	store := lab.PrometheusWithPast(p.t, p.samples.String()).URL
	// A second server tells the rules, so that their results are the prepared ones alone.
	ruler := store + "/missing"
	if p.recordingRules != "" {
		ruler = lab.OwnPrometheus(p.t, ruleFiles(p.t, "15s", p.recordingRules)).URL
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		address := store
		if r.In.URL.Path == rulesRoute {
			address = ruler
		}
		upstream, _ := url.Parse(address) // the lab's addresses are valid
		r.SetURL(upstream)
	}}
	front := serveProxy(p.t, proxy, func(r *http.Request) {
		if r.URL.Path == rulesRoute {
			p.ruleRequests.Add(1)
			return
		}
		p.requests.Add(1)
		r.URL.RawQuery += fmt.Sprint("&time=", p.present+p.clock.Load())
		if word := p.refused.Load(); word != nil && strings.Contains(r.PostFormValue("query"), *word) {
			r.URL.RawQuery = "time=never"
		}
	})
	var err error
	p.server, err = backend.New(backend.Config{URL: front.URL})
	lab.Must(p.t, err)
	if p.recordingRules != "" {
		lab.Await(p.t, "the rules", func() error {
			if len(p.server.RecordingRules(p.t.Context())) == 0 {
				return errors.New("the client has none")
			}
			return nil
		})
	}
}

const rulesRoute = "/api/v1/rules"

// ruleFiles returns the line of a Prometheus config that loads one group of rules.
func ruleFiles(t *testing.T, interval, rules string) string {
	t.Helper()
	group := fmt.Sprintf("groups: [{name: all, interval: %s, rules: [%s]}]", interval, rules)
	return fmt.Sprintf("rule_files: [%q]\n", lab.Write(t, lab.Dir(t), "recording.yml", group))
}

// source returns that of a metric in HCL, from its type on.
func (p *past) source(metric string) sources.Source {
	p.t.Helper()
	set := manifest.Read("policy.hcl", strings.NewReader(policy("Process", "web", "metric "+strings.ReplaceAll(metric, ";", "\n")+"\naverage_value = 10\n}")))
	lab.Must(p.t, set.Problems.Err())
	return prometheus.New(p.server, adapter.NewCatalog(p.t.Context(), p.rules, p.server), set.HPAs[0].Spec.Metrics[0], []string{"shop", "default"})
}

// read sums up a reading at a time. The replicas web-1 and web-2 have run for long.
func (p *past) read(source sources.Source, at int64) string {
	p.t.Helper()
	if p.clock.Swap(at) != at {
		time.Sleep(100 * time.Millisecond) // the client shares answers for 50 ms
	}
	replicas := []scaler.Replica{{ID: "a", Name: "web-1", State: scaler.Running}, {ID: "b", Name: "web-2", State: scaler.Running}}
	reading, err := source.Read(p.t.Context(), sources.Request{Replicas: replicas})
	summary := fmt.Sprint("value ", reading.Samples["a"].Value+reading.Samples["b"].Value)
	switch {
	case errors.Is(err, sources.ErrEmpty):
		summary = "empty"
	case err != nil:
		summary = "no data: " + err.Error()
	case reading.Value != nil:
		summary = fmt.Sprint("value ", reading.Value)
	}
	if reading.Age != nil {
		summary += fmt.Sprint(", age ", reading.Age.Seconds())
	}
	if reading.Doubt != "" {
		summary += ", doubt: " + reading.Doubt
	}
	if reading.Warning != "" {
		summary += ", warning: " + reading.Warning
	}
	return summary
}

// expect reads each metric at the present. A * in what is wanted stands for any text.
func (p *past) expect(wanted map[string]string) {
	p.t.Helper()
	for metric, want := range wanted {
		p.expectAt(p.source(metric), 0, want)
	}
}

func (p *past) expectAt(source sources.Source, at int64, want string) {
	p.t.Helper()
	if got := p.read(source, at); !fitsPattern(got, want) {
		p.t.Errorf("at %d s\n got %s\nwant %s", at, got, want)
	}
}

func fitsPattern(text, pattern string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
}

func externalQuery(query string) string { return `"External" "m" {;query = ` + strconv.Quote(query) }
func podsQuery(query string) string     { return `"Pods" "m" {;query = ` + strconv.Quote(query) }

const orZero = `;on_empty = "Zero"`

// orOnVictoria picks what to expect where the servers differ.
func orOnVictoria(t *testing.T, onPrometheus, onVictoriaMetrics string) string {
	t.Helper()
	if lab.MetricsFlavor(t) == lab.VictoriaMetrics {
		return onVictoriaMetrics
	}
	return onPrometheus
}

func skipOn(t *testing.T, flavor lab.Flavor, limit string) {
	t.Helper()
	if lab.MetricsFlavor(t) == flavor {
		t.Skip(limit)
	}
}

const noRules = "VictoriaMetrics evaluates no rules: another program does that for it"

func TestPromQLRangeThatReachesIntoAGapIsDoubted(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.counter(`steady_total`, -7200, 0, 15)
	p.counter(`slow_total`, -3590, 0, 120)
	p.counter(`outage_total`, -1800, -600, 15)
	p.counter(`outage_total`, -60, 600, 15)
	p.counter(`long_outage_total`, -60, 0, 15)
	p.gauge(`unused_total`, -60, 0, 0)
	p.counter(`one_missed_total`, -1800, -120, 15)
	p.counter(`one_missed_total`, -90, 0, 15)
	p.counter(`one_of_two_total{instance="a"}`, -1800, 0, 15)
	p.counter(`one_of_two_total{instance="b"}`, -1800, -600, 15)
	p.counter(`one_of_two_total{instance="b"}`, -60, 0, 15)
	p.counter(`long_down_total{instance="a",job="j"}`, -1800, 0, 15)
	p.counter(`long_down_total{instance="b",job="j"}`, -60, 0, 15)
	p.gauge(`up{instance="b",job="j"}`, -7200, -75, 0)
	p.gauge(`up{instance="b",job="j"}`, -60, 600, 1)
	p.counter(`stopped_total{shard="a"}`, -3600, 0, 15)
	for shard := range int64(10) {
		p.counter(fmt.Sprintf(`stopped_total{shard="%d"}`, shard), -3600, -315-30*shard, 15)
	}
	p.counter(`silent_total{shard="a"}`, -3600, 0, 15)
	p.counter(`silent_total{shard="b"}`, -3600, -420, 15)
	p.counter(`grown_total{pod="web-1"}`, -1800, 0, 15)
	p.counter(`grown_total{pod="web-2"}`, -60, 0, 15)
	p.counter(`grown_total{pod="ended"}`, -1800, -210, 15)
	p.counter(`replaced_total{pod="ended"}`, -1800, -210, 15)
	p.counter(`replaced_total{pod="ended too"}`, -210, -60, 15)
	p.counter(`replaced_total{pod="web-1"}`, -60, 0, 15)
	for _, instance := range []string{"old", "young", "new", "back"} {
		p.counter(`errors_total{job="j",instance="`+instance+`"}`, -60, 0, 15)
	}
	p.gauge(`up{job="j",instance="old"}`, -1800, 0, 1)
	p.gauge(`up{job="j",instance="young"}`, -150, 0, 1)
	p.gauge(`up{job="j",instance="new"}`, -75, 0, 1)
	p.gauge(`up{job="j",instance="back"}`, -1800, -180, 1)
	p.gauge(`up{job="j",instance="back"}`, -60, 0, 1)
	p.gauge(`job:outage:rate1m`, -1800, -150, 10)
	p.gauge(`job:outage:rate1m`, -60, 0, 2)
	p.gauge(`job:steady:rate1m`, -1800, 0, 10)
	p.start()

	p.expect(map[string]string{
		externalQuery(`sum(rate(steady_total[5m]))`):                  "value 10, age 0",
		externalQuery(`rate(steady_total[1h])`):                       "value 10, age 0",
		externalQuery(`rate(steady_total[1m] offset 1m)`):             "value 10, age 0",
		externalQuery(`rate(slow_total[10m])`):                        "value 10, age 110",
		externalQuery(`rate(unused_total[5m])`):                       "value 0, age 0",
		externalQuery(`rate(one_missed_total[5m])`):                   "value 10, age 0",
		externalQuery(`sum(rate(grown_total[5m]))`):                   "value *, age 0",
		externalQuery(`sum(rate(replaced_total[5m]))`):                "value *, age 0",
		podsQuery(`rate(grown_total[5m])`):                            "value *, age 0",
		podsQuery(`rate(replaced_total[5m])`):                         "value *, age 0, doubt: replaced_total has a gap*",
		externalQuery(`increase(long_outage_total[5m])`):              "value *, age 0, doubt: long_outage_total has a gap*",
		externalQuery(`sum(rate(one_of_two_total[5m]))`):              `value *, age 0, doubt: one_of_two_total{instance="b"} has a gap*`,
		externalQuery(`sum(rate(long_down_total[5m]))`):               `value *, age 0, doubt: long_down_total{instance="b", job="j"} has a gap*`,
		externalQuery(`sum(rate(silent_total[15m]))`):                 `value *, age 0, doubt: silent_total{shard="b"} has stopped*`,
		externalQuery(`avg_over_time(rate(outage_total[1m])[5m:1m])`): "value *, age 0, doubt: outage_total has a gap*",
		externalQuery(`rate({__name__=~"outage.*"}[5m])`):             "value *, age 0, doubt: * has a gap*",

		// The first error creates its counter.
		externalQuery(`sum(rate(errors_total{instance="old"}[5m])) or vector(0)`): "value *, age 0",
		externalQuery(`rate(errors_total{instance="young"}[5m])`):                 "value *, age 0",
		externalQuery(`rate(errors_total{instance="new"}[5m])`):                   "value *, age 0, doubt: errors_total has a gap*",
		externalQuery(`rate(errors_total{instance="back"}[5m])`):                  "value *, age 0, doubt: errors_total has a gap*",

		// This server tells no rules.
		externalQuery(`job:outage:rate1m`): "value 2, age 0, doubt: job:outage:rate1m has a gap*reads low",
		externalQuery(`job:steady:rate1m`): "value 10, age 0",
	})
	// A stall is found wherever it falls between the steps of a subquery.
	for shard := range 10 {
		p.expect(map[string]string{externalQuery(fmt.Sprintf(`sum(increase(stopped_total{shard=~"a|%d"}[15m]))`, shard)): "value *, doubt: stopped_total* has stopped*"})
	}
	// Each read is a new agent's first.
	for at, want := range map[int64]string{-30: "value *, age 0, doubt: *", 210: "value *, age 0, doubt: *", 240: "value 10, age 0"} {
		p.expectAt(p.source(externalQuery(`sum(rate(outage_total[5m]))`)), at, want)
	}
}

func TestPromQLRecordedSeriesIsAuditedThroughItsRule(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.VictoriaMetrics, noRules)
	p := newPast(t)
	p.recordingRules = `
		{record: served, expr: "sum(rate(served_total[1m]))"},
		{record: doubled, expr: "2 * served"},
		{record: "team:queue:sum", expr: "sum by (team) (queue)"},
		{record: backlog, expr: 'sum(queue{team="a"})', labels: {of: a}},
		{record: backlog, expr: 'sum(queue{team="b"})', labels: {of: b}},
		{record: total_lag, expr: "sum(lag)"},
		{record: circle, expr: "circle"}`
	p.counter(`served_total`, -1800, -120, 15)
	p.counter(`served_total`, -30, 120, 15)
	p.gauge(`queue{team="a",job="j",instance="alive"}`, -1800, 0, 5)
	p.gauge(`queue{team="b",job="j",instance="dead"}`, -1800, -600, 500)
	p.gauge(`up{job="j",instance="dead"}`, -585, 0, 0)
	p.gauge(`lag`, -60, 0, -300)
	for _, recorded := range []string{`served`, `doubled`, `team:queue:sum{team="a"}`, `backlog{of="a"}`, `total_lag`, `circle`} {
		p.gauge(recorded, -1800, 120, 5)
	}
	p.start()

	const missing = `value 5, age 0, doubt: queue{instance="dead", job="j", team="b"} is missing*`
	p.expect(map[string]string{
		externalQuery(`served`):                   "value 5, age 0, doubt: served_total has a gap*",
		externalQuery(`doubled`):                  "value 5, age 0, doubt: served_total has a gap*",
		externalQuery(`sum(team:queue:sum)`):      missing,
		externalQuery(`team:queue:sum{team="a"}`): "value 5, age 0",
		externalQuery(`sum(backlog)`):             missing,
		externalQuery(`backlog{of="a"}`):          "value 5, age 0",
		externalQuery(`total_lag`):                "value 5, age 0, doubt: * is -300*",
		externalQuery(`circle`):                   "value 5, age 0",
	})
	p.expectAt(p.source(externalQuery(`served`)), 60, "value 5, age 0")
	equal(t, "requests for the rules", p.ruleRequests.Load(), 1)
}

func TestPromQLSamplesHaveTheirAgeAndAStallIsDoubted(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.gauge(`slow`, -110, -110, 1)
	p.gauge(`stalled`, -200, -200, 1)
	p.gauge(`shards{shard="a"}`, -600, 4200, 1)
	p.gauge(`shards{shard="b"}`, -200, -200, 1)
	p.gauge(`pushed{instance="a"}`, -600, 600, 1)
	p.gauge(`pushed{instance="b"}`, -200, -200, 1)
	p.gauge(`busy{pod="web-1"}`, -600, 0, 1)
	p.gauge(`busy{pod="ended"}`, -200, -200, 1)
	p.gauge(`rare`, -1000, -1000, 1)
	p.gauge(`emptied{queue="a"}`, -600, 600, 1)
	p.gauge(`emptied{queue="b"}`, -200, -200, 0)
	p.gauge(`mixed{queue="a"}`, -600, 600, 1)
	p.gauge(`mixed{queue="b"}`, -200, -200, 0)
	p.gauge(`mixed{queue="c"}`, -199, -199, 7)
	p.gauge(`idle`, -200, -200, 0)
	p.gauge(`hung{pod="web-1"}`, -600, 0, 1)
	p.gauge(`hung{pod="web-2"}`, -200, -200, 1)
	p.start()

	hourLater := time.Unix(p.present-200+3600, 0).UTC().Format("15:04:05 MST")
	p.expect(map[string]string{
		externalQuery(`sum(slow)`):                              "value 1, age 110",
		`"External" "stalled" {`:                                "value 1, age 200, doubt: stalled has stalled: its last sample is 200 s old; hpad waits until " + hourLater + " at the latest, and *",
		externalQuery(`avg_over_time(stalled[5m])`):             "value 1, age 200, doubt: stalled has stalled*",
		externalQuery(`last_over_time(stalled[1h])`):            "value 1, age 200",
		externalQuery(`sum(last_over_time(rare[20m]))`):         "value 1, age 1000",
		externalQuery(`min_over_time(rare[1d])`):                "value 1, age 1000",
		externalQuery(`last_over_time(rare[15m]) or vector(0)`): "value 0",
		externalQuery(`stalled offset 3m`):                      "value 1, age 20",
		externalQuery(`shards offset 5m`):                       "value 1",
		externalQuery(`sum(busy)`):                              "value 2, age 0",
		podsQuery(`sum by (pod) (busy)`):                        "value 1, age 0",
		podsQuery(`sum by (pod) (hung)`):                        `value 2, age 200, doubt: hung{pod="web-2"} has stalled*`,
	})

	// Prometheus drops a stalled series after five minutes. One that names a sender which is no target has then ended.
	shards := p.source(externalQuery(`sum(shards)`))
	pushed := p.source(externalQuery(`sum(pushed)`))
	alone := p.source(externalQuery(`sum(stalled)`) + orZero)
	p.expectAt(shards, 0, `value 2, age 200, doubt: shards{shard="b"} has stalled*`)
	p.expectAt(pushed, 0, `value 2, age 200, doubt: *`)
	p.expectAt(alone, 0, `value 1, age 200, doubt: *`)
	p.expectAt(shards, 300, `value 1, age 500, doubt: shards{shard="b"} has stalled*`)
	p.expectAt(pushed, 300, `value 1, age 0`)
	p.expectAt(alone, 300, `no data: the result is empty, and is not taken as zero: stalled has stalled*`)
	p.expectAt(shards, 3600, `value 1, age 0`)

	// So has one that was last 0, if its sender goes on and nothing else is gone.
	for query, want := range map[string]string{
		`sum(emptied)`:           "value 1, age 0",
		`sum(mixed)`:             "value 1, age 500, doubt: *",
		`sum(idle) or vector(0)`: "value 0, age 500, doubt: *",
	} {
		source := p.source(externalQuery(query))
		p.expectAt(source, 0, "value *, age 200, doubt: *")
		p.expectAt(source, 300, want)
	}
}

func TestPromQLNegativeAndMissingPartsOfASumAreDoubted(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.gauge(`lag{partition="0"}`, -60, 0, 55)
	p.gauge(`lag{partition="1"}`, -60, 0, -300)
	p.gauge(`spoilt{partition="0"}`, -60, 0, 55)
	p.gauge(`spoilt{partition="1"}`, -60, 0, math.NaN())
	p.gauge(`own{pod="web-1",partition="0"}`, -60, 0, 55)
	p.gauge(`own{pod="web-1",partition="1"}`, -60, 0, -5)
	p.gauge(`trickle`, -60, 0, 0.0003)
	p.gauge(`queue{instance="alive",job="j"}`, -7200, 0, 5)
	p.gauge(`queue{instance="dead",job="j"}`, -7200, -3600, 500)
	p.gauge(`work{instance="web-1",job="j"}`, -7200, 0, 5)
	p.gauge(`work{instance="dead",job="j"}`, -7200, -3600, 500)
	p.gauge(`up{instance="dead",job="j"}`, -3585, 0, 0)
	p.gauge(`dropped{job="dropped"}`, -1800, -600, 5)
	p.gauge(`up{job="dropped"}`, -1800, -600, 1)
	p.gauge(`batch{job="pusher"}`, -1800, -600, 5)
	p.counter(`paused_total`, -600, -90, 15)
	p.gauge(`rare_jobs`, -7200, -7000, 3)
	p.start()

	const negative = `value 55, age 0, doubt: *{partition="1"} is -300*`
	p.expect(map[string]string{
		`"External" "lag" {`:                     negative,
		externalQuery(`sum(lag)`):                negative,
		externalQuery(`clamp_min(sum(lag), 0)`):  negative,
		externalQuery(`sum(lag{partition="1"})`): "value 0, age 0, doubt: *",
		externalQuery(`lag{partition="0"} + ignoring (partition) lag{partition="1"}`): negative,
		externalQuery(`sum(clamp_min(lag, 0))`):                                       "value 55, age 0",
		externalQuery(`sum(spoilt)`):                                                  orOnVictoria(t, `value 55, age 0, doubt: {partition="1"} is NaN*`, "value 55, age 0"), // it stores no NaN
		externalQuery(`sum(spoilt{partition="1"})`):                                   orOnVictoria(t, "no data: the result is NaN*", "empty"),
		`"Pods" "own" {`:                "value 55, age 0, doubt: * is -5*",
		podsQuery(`sum by (pod) (own)`): "value 55, age 0, doubt: * is -5*",
		externalQuery(`sum(trickle)`):   "value 1m, age 0",

		externalQuery(`sum(queue)`):                               `value 5, age 0, doubt: queue{instance="dead", job="j"} is missing*`,
		externalQuery(`sum(queue{instance="dead"}) or vector(0)`): `value 0, doubt: * is missing*`,
		externalQuery(`sum(queue{instance="dead"})`) + orZero:     "no data: the result is empty, and is not taken as zero: * is missing*",
		externalQuery(`sum(work)`):                                "value 5, age 0", // that target was a replica
		externalQuery(`sum(dropped)`) + orZero:                    `no data: * scrapes no target of the job "dropped"*`,
		externalQuery(`sum(batch)`) + orZero:                      "empty",
		externalQuery(`rate(paused_total[1m])`) + orZero:          "no data: * paused_total has no sample in its range of 1m*",
		externalQuery(`sum(rare_jobs)`) + orZero:                  "empty",
		externalQuery(`sum(rare_jbos)`) + orZero:                  `empty, warning: * rare_jbos was never seen; did you mean "rare_jobs"?`,
		externalQuery(`sum(rare_jobs{a="b"})`) + orZero:           `empty, warning: * was never seen: check its labels`,
	})
}

func TestPromQLObjectMetricReadsOnlyItsObject(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.gauge(`hits{ingress="front",namespace="shop"}`, 0, 0, 1)
	p.gauge(`hits{ingress="front",namespace="default"}`, 0, 0, 10)
	p.gauge(`hits{ingress="admin",namespace="shop"}`, 0, 0, 100)
	p.gauge(`hits{ingress="blog",namespace="other"}`, 0, 0, 1000)
	p.gauge(`depth{queue="mail"}`, 0, 0, 2)
	p.gauge(`depth{queue="video"}`, 0, 0, 20)
	p.gauge(`depth{queue="new"}`, 6*3600, 6*3600, 0) // rules list series by the host's clock
	p.gauge(`depth{queue="idle"}`, -3600, -3600, 20)
	p.start()

	object := func(metric, kind, name string) string {
		return fmt.Sprintf(`"Object" %q {;described_object %q { name = %q }`, metric, kind, name)
	}
	p.expect(map[string]string{
		object("hits", "Ingress", "front"):  "value 1, age 0",
		object("hits", "Namespace", "shop"): "value 101, age 0",
		object("hits", "Ingress", "blog"):   "no data: Ingress blog has series only in other namespaces*",
		object("hits", "Ingress", "blog") + `;selector { match_labels = { namespace = "other" } }`: "value 1000, age 0",
		object("depth", "Queue", "mail"):          "value 2, age 0",
		object("depth", "Service", "mail"):        `no data: no series is of Service mail*depth{service="mail"}`,
		object("depth", "Queue", "mial") + orZero: "no data: no series is of Queue mial*",
		object("depth", "Queue", "idle") + orZero: "empty",
	})

	rules, problems := adapter.Load(lab.Write(t, lab.Dir(t), "rules.yaml",
		`rules: [{seriesQuery: depth, resources: {template: <<.Resource>>}, metricsQuery: "sum(<<.Series>>) by (<<.GroupBy>>)"}]`))
	lab.Must(t, problems.Err())
	p.rules = rules
	p.expect(map[string]string{object("depth", "Queue", "mail"): "value 2, age 0"})
}

func TestPromQLAuditCostsLittleAndFailsNoRead(t *testing.T) {
	t.Parallel()
	p := newPast(t)
	p.gauge(`queue`, -200, -200, 5)
	p.counter(`served_total`, -600, 0, 15)
	p.start()
	for query, most := range map[string]int64{`vector(1)`: 1, `sum(queue)`: 3, `sum(rate(served_total[1m]))`: 4} {
		before := p.requests.Load()
		p.read(p.source(externalQuery(query)), 0)
		if sent := p.requests.Load() - before; sent > most {
			t.Errorf("%s took %d requests, want at most %d", query, sent, most)
		}
	}

	audited := p.source(externalQuery(`sum(queue)`))
	p.expectAt(audited, 0, "value 5, age 200, doubt: *")
	p.refused.Store(new("timestamp"))
	p.expectAt(audited, 1, "value 5, age 2*, doubt: *, warning: *cannot be checked*")
	p.expectAt(p.source(externalQuery(`sum(queue)`)), 1, "value 5, warning: *cannot be checked*")
}

// exporter serves a page that a test changes, and answers 503 while it has none.
type exporter struct {
	address string
	page    atomic.Pointer[func() string]
}

func newExporter(t *testing.T, page func() string) *exporter {
	t.Helper()
	e := &exporter{}
	e.page.Store(&page)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if page := e.page.Load(); page != nil {
			w.Header().Set("Content-Type", "text/plain; version=0.0.4")
			fmt.Fprintln(w, (*page)())
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	e.address = server.Listener.Addr().String()
	return e
}

func (e *exporter) scraped(t *testing.T, config ...string) *lab.Prometheus {
	t.Helper()
	return lab.OwnPrometheus(t, strings.Join(config, "")+fmt.Sprintf("scrape_configs: [{job_name: app, honor_timestamps: true, static_configs: [{targets: [%q]}]}]", e.address))
}

func TestPromQLServiceAtFullLoadKeepsItsCountThroughOutagesOfARate(t *testing.T) {
	t.Parallel()
	keepsItsCountThroughOutages(t, "sum(rate(<<.Series>>[12s]))")
}

func TestPromQLServiceAtFullLoadKeepsItsCountThroughOutagesOfARecordedRate(t *testing.T) {
	t.Parallel()
	skipOn(t, lab.VictoriaMetrics, noRules)
	keepsItsCountThroughOutages(t, "recorded", ruleFiles(t, "1s", `{record: recorded, expr: "sum(rate(served_total[12s]))"}`))
}

func keepsItsCountThroughOutages(t *testing.T, query string, config ...string) {
	t.Helper()
	began := time.Now()
	// More than the four replicas can take, so that a slow scrape lowers nothing.
	busy := func() string { return fmt.Sprint("served_total ", 50*time.Since(began).Seconds()) }
	app := newExporter(t, busy)
	p := app.scraped(t, config...)
	rules := lab.Write(t, lab.Dir(t), "rules.yaml", `externalRules: [{seriesQuery: served_total, name: {as: served}, metricsQuery: "`+query+`"}]`)
	a := startProcessAgent(t, policy("Process", "web", `metric "External" "served" { average_value = 10 }`), "--prometheus", p.URL, "--adapter-rules", rules)
	a.awaitReady(4)
	recovers := func() {
		t.Helper()
		a.await("a trusted reading", func(s status.Status) bool {
			return len(s.Hpad.Decision) > 0 && strings.Contains(s.Hpad.Decision[0], "wants") && !strings.Contains(s.Hpad.Decision[0], "or more")
		})
	}
	recovers()
	scales := a.linesWith("scaled")

	app.page.Store(nil)
	a.awaitCondition(noExternalData, orOnVictoria(t, "is empty", "served"))
	app.page.Store(&busy)
	recovers()
	equal(t, "scales after the exporter's outage", a.linesWith("scaled"), scales)

	_ = p.Stop(syscall.SIGKILL)
	a.awaitSyncs(12)
	p.Restart(t)
	// A server that evaluates queries in the past reaches the outage only some time after it.
	server, err := backend.New(backend.Config{URL: p.URL})
	lab.Must(t, err)
	awaitResult(t, server, fmt.Sprint("vector(time()) > ", time.Now().Unix()+1))
	recovers()
	equal(t, "scales after the outage of Prometheus", a.linesWith("scaled"), scales)

	last := busy()
	app.page.Store(new(func() string { return last }))
	a.awaitReady(1)
}

func awaitResult(t *testing.T, server *backend.Server, query string) {
	t.Helper()
	lab.Await(t, query, func() error {
		if result, err := server.Query(t.Context(), query); len(result) == 0 {
			return fmt.Errorf("no result: %w", err)
		}
		return nil
	})
}

func TestPromQLOneLowSampleThatStallsLowersNoCount(t *testing.T) {
	t.Parallel()
	stamped := func(value int) string { return fmt.Sprintln("queue", value, time.Now().UnixMilli()) }
	app := newExporter(t, func() string { return stamped(40) })
	text := strings.Replace(policy("Process", "web", queueMetric), "seconds = 2", "seconds = 5", 1)
	a := startProcessAgent(t, text, "--prometheus", app.scraped(t).URL)
	a.awaitReady(4)

	app.page.Store(new(sync.OnceValue(func() string { return stamped(1) })))
	lab.Await(t, "an age of three windows", func() error {
		shown, err := lab.Output(nil, "hpad", "metrics", "queue", "-o", "json", "--address", a.client.Address)
		var metrics status.Metrics
		if err != nil || json.Unmarshal([]byte(shown), &metrics) != nil || metrics.Uses[0].AgeSeconds == nil || *metrics.Uses[0].AgeSeconds < 15+lab.MetricsLatency(t).Seconds() {
			return fmt.Errorf("hpad metrics shows %s: %w", shown, err)
		}
		return nil
	})
	equal(t, "the count", *a.awaitSyncs(1).CurrentReplicas, 4)
	shown, err := lab.Output(nil, "hpad", "metrics", "queue", "--address", a.client.Address)
	lab.Must(t, err)
	mentions(t, shown, "Age of the oldest sample: ")

	app.page.Store(new(func() string { return stamped(1) }))
	a.awaitReady(1)
}

func TestPromQLNegativeLagOrATrickleIsNotIdle(t *testing.T) {
	t.Parallel()
	q := newQueue(t, "40")
	a := startProcessAgent(t, policy("Process", "web", queueMetric+"\nmin_replicas = 0\nactivation { idle_seconds = 1 }"), "--prometheus", q.URL)
	a.awaitReady(4)
	q.set("15\nqueue{partition=\"1\"} -300")
	a.awaitCondition(noExternalData, "may be too low", "-300")
	equal(t, "the count", *a.awaitSyncs(4).CurrentReplicas, 4)

	q.set("0")
	a.awaitReady(0)
	q.set("0.0003")
	a.awaitReady(1)
	q.set("25\nqueue{partition=\"1\"} -300")
	a.awaitReady(3)
}
