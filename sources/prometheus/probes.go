package prometheus

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
	"hpad/internal/metric/usage"
)

// probeLabel marks each series of a joined query with the probe that gave it.
const probeLabel = "hpad_probe"

const (
	// downLookback is how far back the audit looks for the series of a target that is down.
	downLookback = 24 * time.Hour
	// A series with no sample in the gapLookback before a range counts as new, and not as back from a gap.
	gapLookback = 10 * time.Minute
	// longestSearch is the longest range that is searched for series that stalled and left the lookback.
	// The search reads the range three more times.
	longestSearch = time.Hour
	// longestSparseSearch is how far back the last sample of a sparse selector is searched for.
	longestSparseSearch = 24 * time.Hour
)

// probe is a small question about the series behind a query.
type probe struct {
	query  string
	answer *model.Vector
}

// runProbes fills in the answers, with one request unless that would be too long.
func runProbes(ctx context.Context, server *backend.Server, probes []probe) error {
	var marked []string
	for i, p := range probes {
		marked = append(marked, fmt.Sprintf(`label_replace(%s, %q, "%d", "", "")`, p.query, probeLabel, i))
	}
	query := strings.Join(marked, " or ")
	if half := len(probes) / 2; half > 0 && len(url.QueryEscape(query)) > maxQuerySize {
		if err := runProbes(ctx, server, probes[:half]); err != nil {
			return err
		}
		return runProbes(ctx, server, probes[half:])
	}
	vector, err := server.Query(ctx, query)
	for i, p := range probes {
		mark := model.LabelValue(fmt.Sprint(i))
		for _, series := range vector {
			if series.Metric[probeLabel] == mark {
				// Other policies share the result, so the mark is taken off a copy.
				labels := series.Metric.Clone()
				delete(labels, probeLabel)
				*p.answer = append(*p.answer, &model.Sample{Metric: labels, Value: series.Value, Timestamp: series.Timestamp})
			}
		}
	}
	return err
}

// evidence holds the probes' answers for one selector. To keep replies small, each vector has only the worst series of each target or replica.
type evidence struct {
	promql.Selector
	// latency is how long before the time on its answers the server evaluates a query: 30 s on VictoriaMetrics, and none on Prometheus.
	latency time.Duration
	// oldest has the time of each live series' last sample.
	oldest model.Vector
	// awaited is not empty while a stalled series has left the lookback but may still resume.
	awaited model.Vector
	// lost has series of targets that are down.
	lost model.Vector
	// sparsest has the number of samples in the range, for each live series that existed before the range began.
	sparsest model.Vector
	// silent has series that stalled so long ago that only the range still has them.
	silent model.Vector
	// inRange has the number of samples that all the series have in the range.
	inRange model.Vector
}

// probes returns the probes that fill in the evidence. The clause by groups the series, and down lists the instances that are down.
func (e *evidence) probes(by string, down []string) []probe {
	series := e.Series()
	live := series + e.offsetBy(0)
	probes := []probe{{fmt.Sprintf("bottomk %s (1, %s)", by, e.lastSampleQuery()), &e.oldest}}
	if len(down) > 0 && e.Name != "up" {
		// Naming the instances saves the server from reading a day of all other series. A very long list is left out.
		narrowed := e.Series(promql.OneOf(model.InstanceLabel, down...))
		if len(narrowed) > maxQuerySize/4 {
			narrowed = series
		}
		// A count is asked for, since topk leaves out native histograms.
		lost := fmt.Sprintf("count_over_time(%s[%s]) and on (job, instance) up == 0", narrowed, model.Duration(downLookback))
		if e.Sparse {
			lost += " unless " + e.inRangeQuery()
		}
		probes = append(probes, probe{fmt.Sprintf("topk %s (1, %s)", by, lost), &e.lost})
	}
	if !e.Accumulates {
		return probes
	}

	count := fmt.Sprintf("count_over_time(%s[%s]%s)", series, model.Duration(e.Range), e.offsetBy(0))
	sampledBefore := fmt.Sprintf("count_over_time(%s[%s]%s)", series, model.Duration(gapLookback), e.offsetBy(e.Range))
	downBefore := fmt.Sprintf("(%s and on (job, instance) (up%s == 0 and up%s))", live, e.offsetBy(e.Range), e.offsetBy(e.Range+gapLookback))
	probes = append(probes,
		probe{fmt.Sprintf("bottomk %s (1, %s and %s and (%s or %s))", by, count, live, sampledBefore, downBefore), &e.sparsest},
		probe{fmt.Sprintf("sum(%s)", count), &e.inRange})
	if promql.Lookback < e.Range && e.Range <= longestSearch {
		for _, stalled := range e.stalledQueries() {
			probes = append(probes, probe{fmt.Sprintf("bottomk %s (1, %s and %s unless %s)", by, count, stalled, live), &e.silent})
		}
	}
	return probes
}

// stalledQueries returns queries for the series that stalled within the range.
// A series that ended disappears at once, whereas the server keeps returning the last sample of a stalled one.
//
// In a subquery, VictoriaMetrics looks back only one step, so each step is a whole lookback.
// A stall shows for the last two minutes of a step, so three subqueries that are 100 s apart cannot all miss it.
//
// In a subquery, VictoriaMetrics looks back only one step, so each step is a whole lookback.
// A stall shows for the last two minutes of that, and three subqueries that are 100 s apart cannot all miss it.
func (e *evidence) stalledQueries() []string {
	var queries []string
	for _, shift := range []string{"", " offset -100s", " offset -200s"} {
		isOld := fmt.Sprintf("%s%s unless count_over_time(%[1]s[%[3]s]%[2]s)", e.Series(), shift, model.Duration(usage.StaleAfter))
		queries = append(queries, fmt.Sprintf("count_over_time((%s)[%s:%s]%s)", isOld, model.Duration(e.Range+promql.Lookback), model.Duration(promql.Lookback), e.offsetBy(0)))
	}
	return queries
}

// lastSampleQuery returns a query for the time of each series' last sample.
func (e *evidence) lastSampleQuery() string {
	// The "and" is for VictoriaMetrics, whose timestamp function also returns series that have ended.
	live := fmt.Sprintf("timestamp(%s) and %[1]s", e.Series()+e.offsetBy(0))
	if !e.Sparse {
		return live
	}
	// PromQL tells a sample's time only within the lookback, so a subquery steps through the range.
	step := time.Minute
	if e.Range > longestSearch {
		step = promql.Lookback - time.Minute
	}
	span := model.Duration(min(e.Range, longestSparseSearch) + step)
	return fmt.Sprintf("%s or max_over_time(timestamp(%s)[%s:%s]%s) and %s", live, e.Series(), span, model.Duration(step), e.offsetBy(0), e.inRangeQuery())
}

// inRangeQuery returns a query for the series that have a sample in the range.
func (e *evidence) inRangeQuery() string {
	return fmt.Sprintf("last_over_time(%s[%s]%s)", e.Series(), model.Duration(e.Range), e.offsetBy(0))
}

// offsetBy returns the selector's offset clause, moved further into the past.
func (e *evidence) offsetBy(further time.Duration) string {
	if e.Offset+further == 0 {
		return ""
	}
	return " offset " + model.Duration(e.Offset+further).String()
}

// now is the time that the selector reads, by the server's clock.
func (e *evidence) now(answer *model.Sample) time.Time { return answer.Timestamp.Time().Add(-e.Offset) }

// rangeEnd is where the selector's range ended when the server evaluated the query. It needs a sample in the range.
func (e *evidence) rangeEnd() time.Time { return e.now(e.inRange[0]).Add(-e.latency) }

// latencyOf compares the value of time(), which is when the server evaluated the query, with the answer's timestamp.
func latencyOf(clock model.Vector) time.Duration {
	if len(clock) == 0 {
		return 0
	}
	return max(clock[0].Timestamp.Time().Sub(timeOf(clock[0])).Round(time.Second), 0)
}

// timeOf reads a value that is a Unix time.
func timeOf(answer *model.Sample) time.Time { return time.UnixMilli(int64(answer.Value*1000 + 0.5)) }

// withName restores the name that PromQL's functions drop.
func (e *evidence) withName(series model.Metric) model.Metric {
	withName := series.Clone()
	if e.Name != "" {
		withName[model.MetricNameLabel] = model.LabelValue(e.Name)
	}
	return withName
}
