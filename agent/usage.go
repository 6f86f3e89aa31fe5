package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/internal/status"
	"hpad/scaler"
	"hpad/sources"
)

// firstUsageTimeout covers a first CPU average, for a policy that has had no need of one.
const firstUsageTimeout = 20 * time.Second

// usageReader is how to measure a policy's workload from outside its worker.
type usageReader struct {
	source  sources.Source
	request sources.Request
}

// Usage measures each container of a policy's running replicas, whatever the policy's own metrics are.
func (a *Agent) Usage(ctx context.Context, key manifest.Key) ([]status.Usage, error) {
	w := a.view.Load().byKey[key]
	if w == nil {
		return nil, status.ErrNoPolicy
	}
	for giveUp := time.Now().Add(firstUsageTimeout); ; time.Sleep(time.Second) {
		m := w.usageReader.Load()
		if m == nil {
			return nil, notObserved(w.snapshot.Load())
		}
		if rows, warming := m.measure(ctx); !warming || time.Now().After(giveUp) {
			return rows, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
}

func notObserved(snapshot *status.Snapshot) error {
	for _, condition := range snapshot.Conditions {
		if condition.Reason == scaler.FailedGetScale || condition.Reason == status.DuplicateTarget || condition.Reason == internalError {
			return errors.New(condition.Message)
		}
	}
	return errors.New("its first sync is under way")
}

// measure also reports whether no replica has a CPU average yet.
func (m *usageReader) measure(ctx context.Context) (rows []status.Usage, warming bool) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	type result struct {
		reading scaler.Reading
		err     error
	}
	results := map[scaler.Metric]result{}
	amount := func(replica scaler.Replica, container string, resource scaler.Resource) (a status.Amount) {
		request := m.request
		request.Metric = scaler.Metric{Type: scaler.ContainerResourceMetric, Name: string(resource), Container: container, Target: scaler.MetricTarget{Type: scaler.UtilizationTarget}}
		r, read := results[request.Metric]
		if !read {
			r.reading, r.err = readMetric(ctx, m.source, request)
			results[request.Metric] = r
			warming = warming || errors.Is(r.err, sources.ErrWarmingUp)
		}
		if requested, ok := replica.Requests[container][resource]; ok {
			a.Request = new(quantity.FromMilli(requested))
		}
		switch sample, sampled := r.reading.Samples[replica.ID]; {
		case sampled:
			a.Used = new(quantity.FromMilli(sample.Value))
		case r.err != nil:
			a.Gap = r.reading.Error
		default:
			a.Gap = cmp.Or(r.reading.Gaps[replica.ID], sources.ErrWarmingUp.Error())
		}
		return a
	}
	for _, replica := range usage.Running(m.request.Replicas) {
		for _, container := range slices.Sorted(maps.Keys(replica.Requests)) {
			rows = append(rows, status.Usage{
				Replica: cmp.Or(replica.Name, replica.ID), Container: container,
				CPU: amount(replica, container, scaler.CPU), Memory: amount(replica, container, scaler.Memory),
			})
		}
	}
	return rows, warming
}
