package scaler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// For this long after a start, CPU use may be the cost of starting and not load.
	cpuStartupPeriod = 300 * time.Second
	// A replica whose readiness last changed this soon after its start has never been ready.
	initialReadinessDelay = 30 * time.Second
)

// replicaGroup sums the values and the requests of some live replicas.
type replicaGroup struct {
	size             int
	values, requests total
}

func (g *replicaGroup) add(value, request Milli) {
	g.size++
	g.values = g.values.plus(totalOf(int64(value)))
	g.requests = g.requests.plus(totalOf(int64(request)))
}

func (g *replicaGroup) merge(other replicaGroup) {
	g.size += other.size
	g.values = g.values.plus(other.values)
	g.requests = g.requests.plus(other.requests)
}

// replicaGroups sorts the live replicas by whether their samples can be trusted.
type replicaGroups struct {
	// The unready and the missing have a value of 0.
	counted, unready, missing replicaGroup
	// missingAsBusy has the missing again, each with its [MetricTarget.busyValue].
	missingAsBusy replicaGroup
}

// fromSamples handles the metrics that have a value per replica.
func (p *Proposal) fromSamples(reading Reading, seen *Observation, tolerance toleranceBand) error {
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
	p.serving = replicas.counted.size
	p.explain("ratio %.3f", measured.ratio)

	if replicas.missing.size > 0 || (replicas.unready.size > 0 && measured.ratio > 1) {
		return p.fromPartialSamples(replicas, measured.ratio, seen.Count, tolerance)
	}
	if replicas.unready.size > 0 {
		p.explain("%d unready left out", replicas.unready.size)
	}
	if tolerance.contains(measured.ratio) {
		p.stay(seen.Count)
	} else {
		p.multiply(measured.ratio, replicas.counted.size)
	}
	return nil
}

// fromPartialSamples gives each replica without a good sample the value that argues most against a change.
// Two replicas at 90% of a 60% target and one unmeasured give (90+90+0)/3 = 60%: no change.
func (p *Proposal) fromPartialSamples(replicas replicaGroups, firstRatio float64, count int, tolerance toleranceBand) error {
	included := replicas.counted
	switch {
	case firstRatio > 1:
		included.merge(replicas.missing)
		included.merge(replicas.unready)
		p.explain("taking %d unmeasured and %d unready as idle", replicas.missing.size, replicas.unready.size)
	case firstRatio < 1:
		included.merge(replicas.missingAsBusy)
		p.explain("taking %d unmeasured as busy", replicas.missing.size)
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

	p.multiply(assumed.ratio, included.size)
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
		return Milli(mulDiv(totalOf(int64(request)), int64(max(100, t.Utilization)), totalOf(100)))
	}
	return t.Value
}

func (p *Proposal) groupReplicas(reading Reading, seen *Observation) (replicaGroups, error) {
	var groups replicaGroups
	isCPU := p.Metric.measures(CPU)
	startupSince := seen.Time.Add(-cpuStartupPeriod)
	for i := range seen.Replicas {
		replica := &seen.Replicas[i]
		request, err := requestOf(replica, &p.Metric)
		if err != nil {
			return replicaGroups{}, err
		}
		sample, sampled := reading.Samples[replica.ID]
		switch {
		case !replica.State.Live():
			p.leaveOut(replica, string(replica.State))
		case replica.State == Pending:
			p.leaveOut(replica, string(replica.State))
			groups.unready.add(0, request)
		case !sampled:
			p.leaveOut(replica, "unmeasured: "+cmp.Or(reading.Gaps[replica.ID], "it has no sample yet"))
			groups.missing.add(0, request)
			groups.missingAsBusy.add(p.Metric.Target.busyValue(request), request)
		case isCPU && stillStarting(replica, sample, startupSince):
			p.leaveOut(replica, "still starting: it is not ready, or its sample reaches back to before it was")
			groups.unready.add(0, request)
		default:
			groups.counted.add(sample.Value, request)
		}
	}
	if groups.counted.size == 0 {
		return replicaGroups{}, fmt.Errorf("no ready replica has a sample (%d starting or unready, %d unmeasured)", groups.unready.size, groups.missing.size)
	}
	return groups, nil
}

func (p *Proposal) leaveOut(replica *Replica, reason string) {
	if !p.quiet {
		p.LeftOut = append(p.LeftOut, LeftOut{replica.label(), reason})
	}
}

// stillStarting reports whether a CPU sample may include the work of starting up.
// A replica that started after startupSince is within its cpuStartupPeriod.
func stillStarting(replica *Replica, sample Sample, startupSince time.Time) bool {
	if replica.Started.After(startupSince) {
		return !replica.Ready || sample.Time.Before(replica.ReadyChanged.Add(sample.Window))
	}
	// A replica that was ready earlier may be unready from overload, so its sample counts.
	return !replica.Ready && replica.ReadyChanged.Before(replica.Started.Add(initialReadinessDelay))
}

// requestOf sums the requests that a Utilization target is a percentage of.
func requestOf(replica *Replica, metric *Metric) (Milli, error) {
	if metric.Target.Type != UtilizationTarget {
		return 0, nil
	}
	if metric.Container != "" {
		requests, has := replica.Requests[metric.Container]
		if !has {
			return 0, fmt.Errorf("replica %s has no container %q, only %q", replica.label(), metric.Container, slices.Sorted(maps.Keys(replica.Requests)))
		}
		if request, ok := requests[Resource(metric.Name)]; ok {
			return request, nil
		}
		return 0, noRequestError(metric.Container, metric.Name)
	}
	if len(replica.Requests) == 0 {
		return 0, fmt.Errorf("replica %s has no %s request", replica.label(), metric.Name)
	}
	var sum Milli
	var lacking []string
	for container, requests := range replica.Requests {
		request, ok := requests[Resource(metric.Name)]
		if !ok {
			lacking = append(lacking, container)
		}
		sum += request
	}
	if lacking != nil {
		return 0, noRequestError(slices.Min(lacking), metric.Name)
	}
	return sum, nil
}

func noRequestError(container, resource string) error {
	return fmt.Errorf("%q has no %s request for utilization to be a percentage of: give it one, or use an average value", container, resource)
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
func measure(target MetricTarget, group replicaGroup) (measurement, error) {
	result := measurement{average: Milli(mulDiv(group.values, 1, totalOf(int64(group.size))))}
	if target.Type != UtilizationTarget {
		result.ratio = float64(result.average) / float64(target.Value)
		return result, nil
	}
	if !group.requests.isPositive() {
		return measurement{}, errors.New("the requests add up to zero")
	}
	result.utilization = int(mulDiv(group.values, 100, group.requests))
	result.ratio = float64(result.utilization) / float64(target.Utilization)
	return result, nil
}
