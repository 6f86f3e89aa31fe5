package nomad

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/panics"

	"hpad/targets"
)

const (
	// parallelCalls is how many of the connections one job may use at once.
	parallelCalls = 8
	// For this long after our write, its allocations are fetched at each call: their list can be a second behind.
	placingTime = 10 * time.Second
)

// Tracker is the cached view of one job, shared by the policies of its groups.
type Tracker struct {
	backend *Backend
	id      JobID
	wakers  map[*func()]bool // guarded by the backend's lock
	// writing admits one write at a time. Before 2.0.1 Nomad lets two at once past its
	// check-and-set, and the second then puts back the count of the first one's group.
	writing chan struct{}

	fetches shared[cached]
	// halfFetched lets a job too large for one sync get further with each. It belongs to the fetch under way.
	halfFetched []Allocation
	unplaced    shared[unplaced]
	// writes counts those that have ended, so that a fetch which began before one vouches for nothing after it.
	writes  atomic.Int64
	latest  atomic.Pointer[Job]
	tagging atomic.Pointer[tagAttempt]
}

// cached is a job, and what the lists said just before each of its parts was fetched.
type cached struct {
	job                           Job
	spec, allocations, deployment stamp
	writes                        int64
	historyRead, written          time.Time
}

// outdates reports whether the old history may lack a version, a scaling event, the end of a rollout, or a tag.
// No list shows a tag that is added by hand, and that matters only to end the warning that asked for it.
func (c cached) outdates(old cached) bool {
	_, _, fading := old.job.History.Fading()
	before := value(old.job.Deployment)
	after := value(c.job.Deployment)
	deploymentChanged := after.ID != before.ID || after.Status != before.Status
	return c.job.Index != old.job.Index || c.writes != old.writes || deploymentChanged || (fading && time.Since(old.historyRead) > time.Minute)
}

// Track follows a job until life ends, and calls wake whenever one of its deployments ends.
func (b *Backend) Track(life context.Context, id JobID, wake func()) *Tracker {
	b.watchOnce()
	b.mu.Lock()
	defer b.mu.Unlock()
	t := cmp.Or(b.tracked[id], &Tracker{
		backend: b, id: id, wakers: map[*func()]bool{}, writing: make(chan struct{}, 1),
		fetches: newShared[cached](), unplaced: newShared[unplaced](),
	})
	b.tracked[id], t.wakers[&wake] = t, true
	context.AfterFunc(life, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if delete(t.wakers, &wake); len(t.wakers) == 0 {
			delete(b.tracked, id)
		}
	})
	return t
}

func (b *Backend) wake(id JobID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.tracked[id]; t != nil {
		for wake := range t.wakers {
			(*wake)()
		}
	}
}

// Spec fetches a job, past the cache.
func (b *Backend) Spec(ctx context.Context, id JobID) (Spec, error) {
	job, _, err := b.client.Jobs().Info(id.Name, query(ctx, id.Namespace))
	if statusOf(err) == http.StatusNotFound {
		return Spec{}, fmt.Errorf("job %q in namespace %q: %w; check its name and namespace with `nomad job status`", id.Name, id.Namespace, targets.ErrNotFound)
	}
	if err != nil {
		return Spec{}, explain(err, "read-job", id.Namespace)
	}
	return newSpec(job), nil
}

// Job returns the job, and fetches the parts of it that changed.
func (t *Tracker) Job(ctx context.Context) (Job, error) {
	if err := ctx.Err(); err != nil {
		return Job{}, err
	}
	now, err := t.fetches.get(ctx, func(old cached) (cached, error) { return t.refresh(ctx, old) })
	return now.job, err
}

// Refetch returns the job as it is now, where the lists may be a moment behind.
func (t *Tracker) Refetch(ctx context.Context) (Job, error) {
	t.writes.Add(1)
	return t.Job(ctx)
}

func (t *Tracker) refresh(ctx context.Context, old cached) (cached, error) {
	b := t.backend
	now := cached{old.job, b.jobs.stamp(t.id), b.allocations.stamp(t.id), b.deployments.stamp(t.id), t.writes.Load(), old.historyRead, old.written}
	if now.writes != old.writes {
		now.written = time.Now()
	}
	// A job that the list lacks is new or hidden from our token, and the lists cannot vouch for it.
	changed := !now.spec.confirms(old.spec) || now.spec.value == 0 || now.writes != old.writes
	// Nor can they for one with no allocation, unless the token would be shown one.
	changed = changed || (now.allocations.value == 0 && !b.mayRead(ctx, t.id.Namespace))
	// A short deployment can open and end between two lists.
	deploying := changed || !now.deployment.confirms(old.deployment) || old.job.Deployment.IsOpen() || old.job.AwaitsRollout
	placing := deploying || !now.allocations.confirms(old.allocations) || time.Since(now.written) < placingTime
	if !placing && !now.outdates(old) {
		return now, nil
	}
	leave, err := b.admit(ctx)
	if err != nil {
		return cached{}, err
	}
	defer leave()

	if deploying {
		// The end of a deployment can make the job stable, and leaves its index as it is.
		if now.job.Spec, err = b.Spec(ctx, t.id); err != nil {
			return cached{}, err
		}
		if now.job.Deployment, now.job.AwaitsRollout, err = t.fetchDeployment(ctx, now.job.Spec); err != nil {
			return cached{}, explain(err, "read-job", t.id.Namespace)
		}
	}
	if now.outdates(old) {
		if now.job.History, err = t.fetchHistory(ctx, now.job.Spec); err != nil {
			return cached{}, explain(err, "read-job", t.id.Namespace)
		}
		now.historyRead = time.Now()
	}
	if placing {
		if now.job.Allocations, err = t.fetchAllocations(ctx, now.job.Spec, slices.Concat(old.job.Allocations, t.halfFetched)); err != nil {
			t.halfFetched = now.job.Allocations
			return cached{}, explain(err, "read-job", t.id.Namespace)
		}
	}
	t.halfFetched = nil
	t.latest.Store(new(now.job))
	return now, nil
}

func (t *Tracker) fetchAllocations(ctx context.Context, spec Spec, known []Allocation) ([]Allocation, error) {
	client := t.backend.client
	stubs, _, err := client.Jobs().Allocations(t.id.Name, false, query(ctx, t.id.Namespace))
	if err != nil {
		return nil, err
	}
	placements := map[string]*Placement{}
	for _, allocation := range known {
		placements[allocation.ID] = cmp.Or(allocation.Placement, placements[allocation.ID])
	}

	stubs = slices.DeleteFunc(stubs, func(stub *api.AllocationListStub) bool { return !matters(stub) })
	slices.SortFunc(stubs, func(a, b *api.AllocationListStub) int {
		return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	allocations := make([]Allocation, len(stubs))
	calls, ctx := panics.NewGroupWithContext(ctx, parallelCalls)
	for i, stub := range stubs {
		allocations[i] = newAllocation(stub)
		allocations[i].Placement = placements[stub.ID].atVersion(stub.JobVersion, spec, stub.TaskGroup)
		if allocations[i].Placement != nil {
			continue
		}
		calls.Go(func() error {
			full, _, err := client.Allocations().Info(stub.ID, query(ctx, t.id.Namespace))
			if err == nil {
				allocations[i].Placement, err = newPlacement(full)
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return allocations, err
	}
	for i, stub := range stubs {
		if err := checkTaskStates(stub, allocations[i].Tasks); err != nil {
			return allocations, err
		}
	}
	return allocations, nil
}

// Placement returns that of an allocation which the last call to Job reported.
func (t *Tracker) Placement(allocationID string) (*Placement, bool) {
	for _, allocation := range value(t.latest.Load()).Allocations {
		if allocation.ID == allocationID {
			return allocation.Placement, true
		}
	}
	return nil, false
}
