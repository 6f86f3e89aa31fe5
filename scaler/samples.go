package scaler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"
)

const (
	// For this long after a start, CPU use may be the cost of starting and not load.
	cpuStartupPeriod = 300 * time.Second
	// A replica whose readiness last changed this soon after its start has never been ready.
	initialReadinessDelay = 30 * time.Second
)

// replicaSample is one live replica's value and request for a metric.
type replicaSample struct {
	value, request Milli
}

// replicaGroups sorts the live replicas by whether their samples can be trusted.
type replicaGroups struct {
	counted, unready, missing []replicaSample
}

// fromSamples handles the metrics that have a value per replica.
func (p *Proposal) fromSamples(reading Reading, seen Observation, tolerance toleranceBand) error {
	replicas, err := p.groupReplicas(reading, seen)
	if err != nil {
		return err
	}
	measured, err := measure(p.Metric.Target, replicas.counted)
	if err != nil {
		return err
	}
	p.Value = measured.average
	p.Utilization = measured.utilization
	p.serving = len(replicas.counted)
	p.explain("ratio %.3f", measured.ratio)

	if len(replicas.missing) > 0 || (len(replicas.unready) > 0 && measured.ratio > 1) {
		return p.fromPartialSamples(replicas, measured.ratio, seen.Count, tolerance)
	}
	if len(replicas.unready) > 0 {
		p.explain("%d unready left out", len(replicas.unready))
	}
	if tolerance.contains(measured.ratio) {
		p.stay(seen.Count)
	} else {
		p.multiply(measured.ratio, len(replicas.counted))
	}
	return nil
}

// fromPartialSamples gives each replica without a good sample the value that argues most against a change.
// Two replicas at 90% of a 60% target and one unmeasured give (90+90+0)/3 = 60%: no change.
func (p *Proposal) fromPartialSamples(replicas replicaGroups, firstRatio float64, count int, tolerance toleranceBand) error {
	included := replicas.counted
	switch {
	case firstRatio > 1:
		included = slices.Concat(included, replicas.missing, replicas.unready)
		p.explain("taking %d unmeasured and %d unready as idle", len(replicas.missing), len(replicas.unready))
	case firstRatio < 1:
		for _, m := range replicas.missing {
			m.value = p.Metric.Target.busyValue(m.request)
			included = append(included, m)
		}
		p.explain("taking %d unmeasured as busy", len(replicas.missing))
	}
	assumed, err := measure(p.Metric.Target, included)
	if err != nil {
		return err
	}
	p.explain("ratio %.3f", assumed.ratio)
	if tolerance.contains(assumed.ratio) {
		p.stay(count)
		return nil
	}

	p.multiply(assumed.ratio, len(included))
	up := assumed.ratio > 1
	if up != (firstRatio > 1) || up != (p.Replicas > count) {
		p.Replicas = count
		p.explain("no clear direction")
	}
	return nil
}

// busyValue is the value assumed for an unmeasured replica when the others suggest scaling down.
func (t MetricTarget) busyValue(request Milli) Milli {
	if t.Type == UtilizationTarget {
		return Milli(mulDiv(big.NewInt(int64(request)), int64(max(100, t.Utilization)), big.NewInt(100)))
	}
	return t.Value
}

func (p *Proposal) groupReplicas(reading Reading, seen Observation) (replicaGroups, error) {
	groups := replicaGroups{counted: make([]replicaSample, 0, len(seen.Replicas))}
	for _, replica := range seen.Replicas {
		request, err := requestOf(replica, p.Metric)
		if err != nil {
			return replicaGroups{}, err
		}
		leaveOut := func(reason string) { p.LeftOut = append(p.LeftOut, LeftOut{replica.label(), reason}) }
		sample, sampled := reading.Samples[replica.ID]
		switch {
		case !replica.State.Live():
			leaveOut(string(replica.State))
		case replica.State == Pending:
			leaveOut(string(replica.State))
			groups.unready = append(groups.unready, replicaSample{request: request})
		case !sampled:
			leaveOut("unmeasured: " + cmp.Or(reading.Gaps[replica.ID], "it has no sample yet"))
			groups.missing = append(groups.missing, replicaSample{request: request})
		case p.Metric.measures(CPU) && stillStarting(replica, sample, seen.Time):
			leaveOut("still starting: it is not ready, or its sample reaches back to before it was")
			groups.unready = append(groups.unready, replicaSample{request: request})
		default:
			groups.counted = append(groups.counted, replicaSample{sample.Value, request})
		}
	}
	if len(groups.counted) == 0 {
		return replicaGroups{}, fmt.Errorf("no ready replica has a sample (%d starting or unready, %d unmeasured)", len(groups.unready), len(groups.missing))
	}
	return groups, nil
}

// stillStarting reports whether a CPU sample may include the work of starting up.
func stillStarting(replica Replica, sample Sample, now time.Time) bool {
	if now.Before(replica.Started.Add(cpuStartupPeriod)) {
		return !replica.Ready || sample.Time.Before(replica.ReadyChanged.Add(sample.Window))
	}
	// A replica that was ready earlier may be unready from overload, so its sample counts.
	return !replica.Ready && replica.ReadyChanged.Before(replica.Started.Add(initialReadinessDelay))
}

// requestOf sums the requests that a Utilization target is a percentage of.
func requestOf(replica Replica, metric Metric) (Milli, error) {
	if metric.Target.Type != UtilizationTarget {
		return 0, nil
	}
	if _, has := replica.Requests[metric.Container]; metric.Container != "" && !has {
		return 0, fmt.Errorf("replica %s has no container %q, only %q", replica.label(), metric.Container, slices.Sorted(maps.Keys(replica.Requests)))
	}
	if len(replica.Requests) == 0 {
		return 0, fmt.Errorf("replica %s has no %s request", replica.label(), metric.Name)
	}
	var sum Milli
	var lacking []string
	for container, requests := range replica.Requests {
		switch request, ok := requests[Resource(metric.Name)]; {
		case metric.Container != "" && container != metric.Container:
		case ok:
			sum += request
		default:
			lacking = append(lacking, container)
		}
	}
	if lacking != nil {
		return 0, fmt.Errorf("%q has no %s request for utilization to be a percentage of: give it one, or use an average value", slices.Min(lacking), metric.Name)
	}
	return sum, nil
}

func (r Replica) label() string {
	return cmp.Or(r.Name, r.ID)
}

type measurement struct {
	average     Milli
	utilization int
	ratio       float64
}

// measure compares replicas with a target. It divides integers first, as Kubernetes does: 76.9% is 76%.
func measure(target MetricTarget, samples []replicaSample) (measurement, error) {
	var values, requests total
	for _, m := range samples {
		values.add(m.value)
		requests.add(m.request)
	}
	result := measurement{average: Milli(mulDiv(&values.Int, 1, big.NewInt(int64(len(samples)))))}
	if target.Type != UtilizationTarget {
		result.ratio = float64(result.average) / float64(target.Value)
		return result, nil
	}
	if requests.Sign() <= 0 {
		return measurement{}, errors.New("the requests add up to zero")
	}
	result.utilization = int(mulDiv(&values.Int, 100, &requests.Int))
	result.ratio = float64(result.utilization) / float64(target.Utilization)
	return result, nil
}
