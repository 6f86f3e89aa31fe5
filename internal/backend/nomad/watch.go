package nomad

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	// A blocking list is held this long, which also bounds how long a frozen server goes unnoticed.
	listWait  = 30 * time.Second
	listSlack = 10 * time.Second
	// The lists wake on every change in the cluster. The pause keeps a busy one from keeping us busy.
	listPause = time.Second
	// The list of open deployments is short, and a deferred scale waits on it.
	deploymentPause = 100 * time.Millisecond
	retryPause      = 2 * time.Second
)

// stamps has a number for each job that differs whenever the list's part of that job does.
type stamps map[JobID]uint64

// watch is the latest result of one blocking list, and nil while the list is failing.
type watch struct{ latest atomic.Pointer[stamps] }

// stamp tells whether something that was fetched earlier still holds.
type stamp struct {
	value uint64
	// current is false if the list was failing.
	current bool
}

func (w *watch) stamp(job JobID) stamp {
	if latest := w.latest.Load(); latest != nil {
		return stamp{(*latest)[job], true}
	}
	return stamp{}
}

func (s stamp) confirms(earlier stamp) bool { return s.current && s == earlier }

type listFunc func(*api.QueryOptions) (stamps, *api.QueryMeta, error)

// run repeats a list until life ends, and tells changed of each new result.
func (w *watch) run(life context.Context, list listFunc, pause time.Duration, changed func(before, after stamps)) {
	var index uint64
	var before stamps
	for {
		ctx, cancel := context.WithTimeout(life, listWait+listSlack)
		options := query(ctx, api.AllNamespacesNamespace)
		options.WaitIndex, options.WaitTime = index, listWait
		after, meta, err := list(options)
		cancel()

		wait := pause
		if err != nil {
			w.latest.Store(nil)
			index, wait = 0, retryPause
		} else {
			w.latest.Store(&after)
			changed(before, after)
			index = max(meta.LastIndex, 1)
			before = after
		}
		select {
		case <-life.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (b *Backend) startWatches(life context.Context) {
	ignore := func(_, _ stamps) {}
	go b.jobs.run(life, b.listJobs, listPause, ignore)
	go b.allocations.run(life, b.listAllocations, listPause, ignore)
	go b.deployments.run(life, b.listOpenDeployments, deploymentPause, func(before, after stamps) {
		for job := range before {
			if _, open := after[job]; !open {
				b.wake(job)
			}
		}
	})
}

// The two long lists decode only what they use, since a busy cluster has them fetched each second.
func (b *Backend) listJobs(options *api.QueryOptions) (stamps, *api.QueryMeta, error) {
	var jobs []struct {
		Namespace, ID  string
		JobModifyIndex uint64
	}
	meta, err := b.client.Raw().Query("/v1/jobs", &jobs, options)
	found := stamps{}
	for _, job := range jobs {
		found[JobID{job.Namespace, job.ID}] = job.JobModifyIndex
	}
	return found, meta, err
}

func (b *Backend) listAllocations(options *api.QueryOptions) (stamps, *api.QueryMeta, error) {
	options.Filter = `ClientStatus != "complete"`
	options.Params = map[string]string{"task_states": "false"}
	var allocations []struct {
		Namespace, JobID string
		ModifyIndex      uint64
	}
	meta, err := b.client.Raw().Query("/v1/allocations", &allocations, options)
	found := stamps{}
	for _, allocation := range allocations {
		if allocation.Namespace == "" || allocation.JobID == "" || allocation.ModifyIndex == 0 {
			return nil, nil, errors.New("the reply is incomplete, and could hide a change")
		}
		found[JobID{allocation.Namespace, allocation.JobID}] += allocation.ModifyIndex
	}
	return found, meta, err
}

func (b *Backend) listOpenDeployments(options *api.QueryOptions) (stamps, *api.QueryMeta, error) {
	options.Filter = `Status != "successful" and Status != "failed" and Status != "cancelled"`
	deployments, meta, err := b.client.Deployments().List(options)
	found := stamps{}
	for _, deployment := range deployments {
		found[JobID{deployment.Namespace, deployment.JobID}] += deployment.CreateIndex
	}
	return found, meta, err
}
