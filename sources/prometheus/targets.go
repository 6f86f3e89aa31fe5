package prometheus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/promql"
)

// jobTimeout is how long hpad waits for a job that has lost all its targets before it treats the job as ended.
const jobTimeout = time.Hour

// downInstances lists the targets whose last scrape failed. Every policy sends the same query, so they share one request.
func downInstances(ctx context.Context, server *backend.Server) ([]string, error) {
	var down model.Vector
	err := runProbes(ctx, server, []probe{{"count by (instance) (up == 0)", &down}})
	var instances []string
	for _, target := range down {
		instances = append(instances, string(target.Metric[model.InstanceLabel]))
	}
	slices.Sort(instances)
	return instances, err
}

// upOf selects the series that tells whether the scrapes of a series' target succeed.
func upOf(series model.Metric) string {
	return promql.Series("up", matchersOf(model.Metric{model.JobLabel: series[model.JobLabel], model.InstanceLabel: series[model.InstanceLabel]}))
}

// findVanishedJob returns a doubt if the selector has no live series, and the job that had them has no target now.
// That is so when service discovery drops a dead exporter, and between a long outage of Prometheus and its first scrape.
func (e *evidence) findVanishedJob(ctx context.Context, server *backend.Server) (string, error) {
	if len(e.oldest) > 0 {
		return "", nil
	}
	lookback := model.Duration(jobTimeout)
	var unscraped, scrapedBefore model.Vector
	query := fmt.Sprintf("count by (job) (last_over_time(%s[%s])) unless on (job) up", e.Series(), lookback)
	if err := runProbes(ctx, server, []probe{{query, &unscraped}}); err != nil || len(unscraped) == 0 {
		return "", err
	}
	// A job that pushes its series never had a target.
	var jobs []string
	for _, series := range unscraped {
		jobs = append(jobs, string(series.Metric[model.JobLabel]))
	}
	up := promql.Series("up", promql.Matchers{promql.OneOf(model.JobLabel, jobs...)})
	query = fmt.Sprintf("count by (job) (last_over_time(%s[%s]))", up, lookback)
	if err := runProbes(ctx, server, []probe{{query, &scrapedBefore}}); err != nil || len(scrapedBefore) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s is missing, since Prometheus scrapes no target of the job %q", e.Selector, scrapedBefore[0].Metric[model.JobLabel]), nil
}
