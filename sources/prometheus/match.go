package prometheus

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"hpad/internal/metric/usage"
	"hpad/scaler"
)

// match holds the series that name one replica. Rank is the index of the label that names it, and a lower rank wins.
type match struct {
	rank   int
	series model.Vector
}

// byReplica matches series to the running replicas. It ignores other series, such as those of ended replicas.
func byReplica(vector model.Vector, replicas []scaler.Replica, plan plan) (scaler.Reading, error) {
	running := usage.Running(replicas)
	if len(running) == 0 {
		return scaler.Reading{}, usage.ErrNoneRunning
	}
	labels := plan.labels
	known := identities(running)
	matches := map[string]match{}
	for _, series := range vector {
		id, rank, ok := identify(series.Metric, labels, known, len(running[0].ID))
		switch best, seen := matches[id]; {
		case !ok:
		case !seen || rank < best.rank:
			matches[id] = match{rank, model.Vector{series}}
		case rank == best.rank:
			matches[id] = match{rank, withSeries(best.series, series)}
		}
	}
	if len(matches) == 0 {
		return scaler.Reading{}, fmt.Errorf("no series has a running replica's ID, name or address in the labels %v; the first is %s", labels, vector[0].Metric)
	}
	var doubt string
	reading, err := usage.Collect(replicas, func(replica scaler.Replica) (scaler.Sample, error) {
		switch found := matches[replica.ID]; {
		case len(found.series) == 0:
			return scaler.Sample{}, errors.New("no series belongs to it")
		case len(found.series) == 1 || plan.sumsSeries:
			value, doubtOfReplica, err := sum(found.series)
			if err == nil {
				doubt = cmp.Or(doubt, doubtOfReplica)
			}
			return scaler.Sample{Value: value}, err
		default:
			return scaler.Sample{}, fmt.Errorf("%d series belong to one replica: combine them, as with sum by (%s) (…)", len(found.series), labels[found.rank])
		}
	})
	reading.Doubt = doubt
	return reading, err
}

// withSeries adds a series, or keeps its greater value if it is there already.
// A rule's query that ignores its matchers gives the same series in each of several parts.
func withSeries(vector model.Vector, series *model.Sample) model.Vector {
	i := slices.IndexFunc(vector, func(other *model.Sample) bool { return other.Metric.Equal(series.Metric) })
	if i < 0 {
		return append(vector, series)
	}
	if cmp.Less(vector[i].Value, series.Value) {
		vector[i] = series
	}
	return vector
}

// identities maps each ID, name and address to its replica's ID. It leaves out any that two replicas share.
func identities(replicas []scaler.Replica) map[string]string {
	known := map[string]string{}
	shared := []string{""}
	for _, replica := range replicas {
		for _, identity := range append([]string{replica.ID, replica.Name}, replica.Addresses...) {
			if other, taken := known[identity]; taken && other != replica.ID {
				shared = append(shared, identity)
			}
			known[identity] = replica.ID
		}
	}
	for _, identity := range shared {
		delete(known, identity)
	}
	return known
}

func identify(series model.Metric, labels []model.LabelName, known map[string]string, idLength int) (id string, rank int, ok bool) {
	for rank, label := range labels {
		// Docker's names start with a slash, and a container's address has no port.
		value := strings.TrimPrefix(string(series[label]), "/")
		host, _, _ := net.SplitHostPort(value)
		for _, identity := range []string{value, host} {
			if id, ok := known[identity]; ok {
				return id, rank, true
			}
		}
		// An unknown ID of the right length belongs to an ended replica. The search stops, because a new replica may have its name or address now.
		if (label == "alloc_id" || label == "container_id" || label == swarmTaskLabel) && len(value) == idLength {
			break
		}
	}
	return "", 0, false
}
