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

// member is a live replica as one metric sees it.
type member struct {
	value, request Milli
}

// census sorts the live replicas by whether their samples can be trusted.
type census struct {
	counted, unready, missing []member
}

// fromSamples handles the metrics that have a value per replica.
func (p *Proposal) fromSamples(reading Reading, seen Observation, tolerated band) error {
	replicas, err := p.takeCensus(reading, seen)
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
	p.show("ratio %.3f", measured.ratio)

	if len(replicas.missing) > 0 || (len(replicas.unready) > 0 && measured.ratio > 1) {
		return p.withDoubt(replicas, measured.ratio, seen.Count, tolerated)
	}
	if len(replicas.unready) > 0 {
		p.show("%d unready left out", len(replicas.unready))
	}
	if tolerated.holds(measured.ratio) {
		p.stay(seen.Count)
	} else {
		p.multiply(measured.ratio, len(replicas.counted))
	}
	return nil
}

// withDoubt assumes, of each replica without a good sample, the value that argues most against a change.
// Two replicas at 90% of a 60% target and one unmeasured give (90+90+0)/3 = 60%: no change.
func (p *Proposal) withDoubt(replicas census, firstRatio float64, count int, tolerated band) error {
	included := replicas.counted
	switch {
	case firstRatio > 1:
		included = slices.Concat(included, replicas.missing, replicas.unready)
		p.show("taking %d unmeasured and %d unready as idle", len(replicas.missing), len(replicas.unready))
	case firstRatio < 1:
		for _, m := range replicas.missing {
			m.value = p.Metric.Target.busy(m.request)
			included = append(included, m)
		}
		p.show("taking %d unmeasured as busy", len(replicas.missing))
	}
	assumed, err := measure(p.Metric.Target, included)
	if err != nil {
		return err
	}
	p.show("ratio %.3f", assumed.ratio)
	if tolerated.holds(assumed.ratio) {
		p.stay(count)
		return nil
	}

	p.multiply(assumed.ratio, len(included))
	up := assumed.ratio > 1
	if up != (firstRatio > 1) || up != (p.Replicas > count) {
		p.Replicas = count
		p.show("no clear direction")
	}
	return nil
}

// busy is the value assumed of an unmeasured replica when the others suggest scaling down.
func (t MetricTarget) busy(request Milli) Milli {
	if t.Type == UtilizationTarget {
		return Milli(mulDiv(big.NewInt(int64(request)), int64(max(100, t.Utilization)), big.NewInt(100)))
	}
	return t.Value
}

func (p *Proposal) takeCensus(reading Reading, seen Observation) (census, error) {
	c := census{counted: make([]member, 0, len(seen.Replicas))}
	for _, replica := range seen.Replicas {
		request, err := requestOf(replica, p.Metric)
		if err != nil {
			return census{}, err
		}
		leaveOut := func(reason string) { p.LeftOut = append(p.LeftOut, LeftOut{replica.label(), reason}) }
		sample, sampled := reading.Samples[replica.ID]
		switch {
		case !replica.State.Live():
			leaveOut(string(replica.State))
		case replica.State == Pending:
			leaveOut(string(replica.State))
			c.unready = append(c.unready, member{request: request})
		case !sampled:
			leaveOut("unmeasured: " + cmp.Or(reading.Gaps[replica.ID], "it has no sample yet"))
			c.missing = append(c.missing, member{request: request})
		case p.Metric.measures(CPU) && stillStarting(replica, sample, seen.Time):
			leaveOut("still starting: it is not ready, or its sample reaches back to before it was")
			c.unready = append(c.unready, member{request: request})
		default:
			c.counted = append(c.counted, member{sample.Value, request})
		}
	}
	if len(c.counted) == 0 {
		return census{}, fmt.Errorf("no ready replica has a sample (%d starting or unready, %d unmeasured)", len(c.unready), len(c.missing))
	}
	return c, nil
}

// stillStarting reports whether a CPU sample may include the work of starting up.
func stillStarting(replica Replica, sample Sample, now time.Time) bool {
	if now.Before(replica.Started.Add(cpuStartupPeriod)) {
		return !replica.Ready || sample.Time.Before(replica.ReadyChanged.Add(sample.Window))
	}
	// One that was ready and no longer is may be overloaded, so its sample counts.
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
	if r.Name != "" {
		return r.Name
	}
	return r.ID
}

type measurement struct {
	average     Milli
	utilization int
	ratio       float64
}

// measure compares replicas with a target. It divides integers first, as Kubernetes does: 76.9% is 76%.
func measure(target MetricTarget, members []member) (measurement, error) {
	var values, requests total
	for _, m := range members {
		values.add(m.value)
		requests.add(m.request)
	}
	result := measurement{average: Milli(mulDiv(&values.Int, 1, big.NewInt(int64(len(members)))))}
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
