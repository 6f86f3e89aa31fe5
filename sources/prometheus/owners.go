package prometheus

import (
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// owners tells the series that bear on a reading from those of replicas that have ended.
type owners struct {
	running []scaler.Replica
	known   map[string]string
	labels  []model.LabelName
	// perReplica is set for a Pods metric, and measured then has the replicas that it has a value for, if any.
	perReplica bool
	measured   map[string]scaler.Sample
}

func newOwners(replicas []scaler.Replica, labels []model.LabelName, perReplica bool) owners {
	running := usage.Running(replicas)
	return owners{running: running, known: identities(running), labels: labels, perReplica: perReplica}
}

// identify returns the running replica that a series is of, and the label that names it.
func (o owners) identify(series model.Metric) (id string, label model.LabelName, ok bool) {
	if len(o.running) == 0 {
		return "", "", false
	}
	id, rank, ok := identify(series, o.labels, o.known, len(o.running[0].ID))
	return id, o.labels[rank], ok
}

// startedWithin reports whether a series is of a replica that started in the given time before now.
func (o owners) startedWithin(series model.Metric, span time.Duration) bool {
	id, _, ok := o.identify(series)
	return ok && slices.ContainsFunc(o.running, func(r scaler.Replica) bool { return r.ID == id && time.Since(r.Started) < span })
}

// filter returns the test of whether a series counts, given the live series that it was selected with.
// Where a job's series name the running replicas, its series that name something else are of ended ones.
func (o owners) filter(live model.Vector) func(model.Metric) bool {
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
