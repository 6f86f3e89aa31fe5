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
	// downMemory is how long a target that is down is remembered to have had a query's series.
	downMemory = 24 * time.Hour
	// A series that had no sample this long before a range is new, and not back from a gap.
	gapMemory = 10 * time.Minute
	// In a range longer than this, series that stalled and left the lookback are not searched for, which reads the range three more times.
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

// evidence is what the probes found of one selector's series. To keep replies small, each vector has only the worst series of each target or replica.
type evidence struct {
	promql.Selector
	// latency is how long before the time on its answers the server evaluates a query: 30 s on VictoriaMetrics, and none on Prometheus.
	latency time.Duration
	// oldest has the time of each live series' last sample.
	oldest model.Vector
	// awaited is not empty while a series that stalled has left the lookback, and may yet go on.
	awaited model.Vector
	// lost has series of targets that are down.
	lost model.Vector
	// sparsest has the number of samples in the range, for live series that were there before it began.
	sparsest model.Vector
	// silent has series that stalled so long ago that only the range still has them.
	silent model.Vector
	// inRange has the number of samples that all the series have in the range.
	inRange model.Vector
}

// probes asks for the evidence. By groups the series, and down has the instances of the targets that are down.
func (e *evidence) probes(by string, down []string) []probe {
	series := e.Series()
	live := series + e.back(0)
	probes := []probe{{fmt.Sprintf("bottomk %s (1, %s)", by, e.lastSampled()), &e.oldest}}
	if len(down) > 0 && e.Name != "up" {
		// Naming the instances spares the server a day of all other series, unless there are too many to name.
		narrowed := e.Series(promql.OneOf(model.InstanceLabel, down...))
		if len(narrowed) > maxQuerySize/4 {
			narrowed = series
		}
		// A count is asked for, since topk leaves out native histograms.
		lost := fmt.Sprintf("count_over_time(%s[%s]) and on (job, instance) up == 0", narrowed, model.Duration(downMemory))
		if e.Sparse {
			lost += " unless " + e.held()
		}
		probes = append(probes, probe{fmt.Sprintf("topk %s (1, %s)", by, lost), &e.lost})
	}
	if !e.Accumulates {
		return probes
	}

	count := fmt.Sprintf("count_over_time(%s[%s]%s)", series, model.Duration(e.Range), e.back(0))
	sampledBefore := fmt.Sprintf("count_over_time(%s[%s]%s)", series, model.Duration(gapMemory), e.back(e.Range))
	downBefore := fmt.Sprintf("(%s and on (job, instance) (up%s == 0 and up%s))", live, e.back(e.Range), e.back(e.Range+gapMemory))
	probes = append(probes,
		probe{fmt.Sprintf("bottomk %s (1, %s and %s and (%s or %s))", by, count, live, sampledBefore, downBefore), &e.sparsest},
		probe{fmt.Sprintf("sum(%s)", count), &e.inRange})
	if promql.Lookback < e.Range && e.Range <= longestSearch {
		for _, lingered := range e.lingered() {
			probes = append(probes, probe{fmt.Sprintf("bottomk %s (1, %s and %s unless %s)", by, count, lingered, live), &e.silent})
		}
	}
	return probes
}

// lingered asks for the series that stalled in the range. One that was ended is gone at once, but these were returned with an old sample.
//
// In a subquery, VictoriaMetrics looks back only one step, so each step is a whole lookback.
// A stall shows for the last two minutes of that, and three subqueries that are 100 s apart cannot all miss it.
func (e *evidence) lingered() []string {
	var queries []string
	for _, shift := range []string{"", " offset -100s", " offset -200s"} {
		isOld := fmt.Sprintf("%s%s unless count_over_time(%[1]s[%[3]s]%[2]s)", e.Series(), shift, model.Duration(usage.StaleAfter))
		queries = append(queries, fmt.Sprintf("count_over_time((%s)[%s:%s]%s)", isOld, model.Duration(e.Range+promql.Lookback), model.Duration(promql.Lookback), e.back(0)))
	}
	return queries
}

// lastSampled asks for the time of the last sample of each series that the selector reads.
func (e *evidence) lastSampled() string {
	// VictoriaMetrics goes on telling the time of a series that has ended.
	live := fmt.Sprintf("timestamp(%s) and %[1]s", e.Series()+e.back(0))
	if !e.Sparse {
		return live
	}
	// PromQL tells a sample's time only within the lookback, so a subquery steps through the range.
	step := time.Minute
	if e.Range > longestSearch {
		step = promql.Lookback - time.Minute
	}
	span := model.Duration(min(e.Range, longestSparseSearch) + step)
	return fmt.Sprintf("%s or max_over_time(timestamp(%s)[%s:%s]%s) and %s", live, e.Series(), span, model.Duration(step), e.back(0), e.held())
}

// held asks for the series that have a sample in the range.
func (e *evidence) held() string {
	return fmt.Sprintf("last_over_time(%s[%s]%s)", e.Series(), model.Duration(e.Range), e.back(0))
}

// back is the offset for a time before the one that the selector reads.
func (e *evidence) back(further time.Duration) string {
	if e.Offset+further == 0 {
		return ""
	}
	return " offset " + model.Duration(e.Offset+further).String()
}

// now is the time that the selector reads, by the server's clock.
func (e *evidence) now(answer *model.Sample) time.Time { return answer.Timestamp.Time().Add(-e.Offset) }

// rangeEnd is where the selector's range ended when the server evaluated the query. It needs a sample in the range.
func (e *evidence) rangeEnd() time.Time { return e.now(e.inRange[0]).Add(-e.latency) }

// latencyOf takes the answer to time(), whose value is when the server evaluated it.
func latencyOf(clock model.Vector) time.Duration {
	if len(clock) == 0 {
		return 0
	}
	return max(clock[0].Timestamp.Time().Sub(timeOf(clock[0])).Round(time.Second), 0)
}

// timeOf reads a value that is a Unix time.
func timeOf(answer *model.Sample) time.Time { return time.UnixMilli(int64(answer.Value*1000 + 0.5)) }

// named restores the name that PromQL's functions drop.
func (e *evidence) named(series model.Metric) model.Metric {
	named := series.Clone()
	if e.Name != "" {
		named[model.MetricNameLabel] = model.LabelValue(e.Name)
	}
	return named
}
