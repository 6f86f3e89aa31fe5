package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docker/docker/api/types/container"
	"golang.org/x/sync/errgroup"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

const (
	parallelClones = 8
	// A command that cannot run at all has exited by then.
	startSettle = 300 * time.Millisecond
)

// grow adds up to n containers, and returns how many of them stay.
func (t *target) grow(ctx context.Context, s *service, n int) (int, error) {
	if o, found := s.tightestObstacle(); found && s.count()+n > o.most {
		return 0, errors.New(o.String())
	}
	if s.parked {
		return t.wake(ctx, s, n)
	}
	plan, err := t.planClones(ctx, s)
	if err != nil {
		return 0, err
	}

	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = s.nextNumber() + i
	}
	drafts, createErr := tryEach(numbers, func(number int) (draft, error) { return plan.create(ctx, number) })
	var created []string
	for _, d := range drafts {
		created = append(created, d.id)
	}
	t.markUnfinished(ctx, s, removeAfterStop, created...)
	started, startErr := tryEach(drafts, func(d draft) (string, error) { return d.id, plan.finish(ctx, d) })
	t.markFinished(ctx, started...)
	kept, err := t.review(ctx, s, started)
	return kept, cmp.Or(createErr, startErr, err)
}

// tryEach works on several items at once. It returns the results of those that succeeded, and the first error.
func tryEach[T, R any](items []T, work func(T) (R, error)) (results []R, err error) {
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(parallelClones)
	for _, item := range items {
		calls.Go(func() error {
			result, err := work(item)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				results = append(results, result)
			}
			return err
		})
	}
	err = calls.Wait()
	return results, err
}

// review takes back the clones that died at once, and all of them if the user stopped the service meanwhile.
func (t *target) review(ctx context.Context, before *service, ids []string) (kept int, err error) {
	time.Sleep(startSettle)
	after, err := t.look(ctx)
	if err != nil {
		return len(ids), err
	}
	var clones []backend.Container
	after.members = slices.DeleteFunc(after.members, func(c backend.Container) bool {
		if slices.Contains(ids, c.ID) {
			clones = append(clones, c)
		}
		return slices.Contains(ids, c.ID)
	})
	if interference := cmp.Or(after.disabled(), t.busy(after)); interference != "" {
		before.drain = 0 // a `down` cannot remove the network until they are gone
		t.retire(ctx, before, removeAfterStop, clones...)
		return 0, fmt.Errorf("%w: %s", targets.ErrBusy, interference)
	}
	for _, c := range clones {
		if c.State.Status == container.StateRunning && c.RestartCount == 0 {
			kept++
			continue
		}
		died := fmt.Errorf("%s exited as soon as it started, with code %d and the output %q", c.PlainName(), c.State.ExitCode, t.engine.LastOutput(ctx, c))
		err = errors.Join(died, t.discard(ctx, c.ID))
	}
	_ = t.tellProxies(ctx, append(after.members, clones...)) // the next sync tries again, and reports it
	return kept, err
}

// wake leaves zero by starting the container that was kept, and clones that for the rest.
func (t *target) wake(ctx context.Context, s *service, n int) (int, error) {
	if slices.ContainsFunc(s.retiring, func(c backend.Container) bool { return c.ID == s.template.ID }) {
		return 0, fmt.Errorf("%w: %s is still stopping", targets.ErrBusy, s.template.PlainName())
	}
	if err := s.definition.PostStart.Err; err != nil {
		return 0, err
	}
	t.markUnfinished(ctx, s, keepAfterStop, s.template.ID)
	if err := t.start(ctx, s.template.ID, s.definition.PostStart.Value); err != nil {
		// It may have started before its hook failed, and must stay ours to try again.
		if started, inspectErr := t.engine.Client.ContainerInspect(context.WithoutCancel(ctx), s.template.ID); inspectErr == nil {
			t.retire(ctx, s, keepAfterStop, backend.Container{InspectResponse: started})
		}
		return 0, err
	}
	t.markFinished(ctx, s.template.ID)
	if n == 1 {
		return 1, nil
	}
	awake, err := t.look(ctx)
	if err != nil {
		return 1, err
	}
	if unproven := awake.unproven(); unproven != "" {
		return 1, fmt.Errorf("%w: %s", targets.ErrBusy, unproven)
	}
	added, err := t.grow(ctx, awake, n-1)
	return 1 + added, err
}
