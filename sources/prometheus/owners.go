package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// seriesOwners knows which replica a series belongs to, so that the audit can ignore the series of ended replicas.
type seriesOwners struct {
	running []scaler.Replica
	known   map[string]string
	labels  []model.LabelName
	// perReplica is set for a Pods metric. Measured then has the samples that the result gave, if there were any.
	perReplica bool
	measured   map[string]scaler.Sample
}

func newSeriesOwners(replicas []scaler.Replica, labels []model.LabelName, perReplica bool) seriesOwners {
	running := usage.Running(replicas)
	return seriesOwners{running: running, known: identities(running), labels: labels, perReplica: perReplica}
}

// identify returns the running replica that a series belongs to, and the label that names the replica.
func (o seriesOwners) identify(series model.Metric) (id string, label model.LabelName, ok bool) {
	if len(o.running) == 0 {
		return "", "", false
	}
	id, rank, ok := identify(series, o.labels, o.known, len(o.running[0].ID))
	return id, o.labels[rank], ok
}

// startedWithin reports whether a series belongs to a replica that started less than span ago.
func (o seriesOwners) startedWithin(series model.Metric, span time.Duration) bool {
	id, _, ok := o.identify(series)
	return ok && slices.ContainsFunc(o.running, func(r scaler.Replica) bool { return r.ID == id && time.Since(r.Started) < span })
}

// filter returns a function that reports whether a series affects the reading. Live has the selector's live series.
// If a job's series name running replicas, then its series with other names belong to ended replicas, and are ignored.
func (o seriesOwners) filter(live model.Vector) func(model.Metric) bool {
	namedBy := map[model.LabelValue]model.LabelName{}
	for _, series := range live {
		if _, label, ok := o.identify(series.Metric); ok {
			namedBy[series.Metric[model.JobLabel]] = label
		}
	}
	return func(series model.Metric) bool {
		if id, _, ok := o.identify(series); ok {
			_, isMeasured := o.measured[id]
			return isMeasured || o.measured == nil
		}
		if o.perReplica {
			return len(namedBy) == 0
		}
		label, isOfReplicas := namedBy[series[model.JobLabel]]
		return !isOfReplicas || series[label] == ""
	}
}
