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

	"hpad/internal/panics"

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
	kept, err := t.review(ctx, s, created, started)
	if errors.Is(err, targets.ErrBusy) {
		return kept, err
	}
	if err = cmp.Or(createErr, startErr, err); err != nil {
		t.starts.Failed(releaseOf(s.template), err)
	}
	return kept, err
}

// tryEach works on several items at once. It returns the results of those that succeeded, and the first error.
func tryEach[T, R any](items []T, work func(T) (R, error)) (results []R, err error) {
	var mu sync.Mutex
	calls := panics.NewGroup(parallelClones)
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

// review takes back the clones that failed to start or died at once, and all of them if Compose came to the service meanwhile.
func (t *target) review(ctx context.Context, before *service, created, started []string) (kept int, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	time.Sleep(startSettle)
	after, err := t.look(ctx)
	if err != nil {
		return len(started), err
	}
	p, err := t.lookAtProject(ctx)
	if err != nil {
		return len(started), err
	}
	isNew := func(c backend.Container) bool { return slices.Contains(created, c.ID) }
	clones := slices.DeleteFunc(slices.Clone(after.all), func(c backend.Container) bool { return !isNew(c) })
	after.members = slices.DeleteFunc(after.members, isNew)

	if interference := cmp.Or(after.disabled(), t.busy(after), p.replacing(), lostMember(before, after)); interference != "" {
		// An `up` may have listed them, so a later sync removes them. A `down` cannot remove the network until they are gone.
		if p.comingUp() != "" && slices.ContainsFunc(after.members, func(c backend.Container) bool { return c.Up() || awaitsStart(c) }) {
			t.markDeparting(ctx, after, removeAfterStop, clones...)
		} else {
			after.drain = 0
			t.retire(ctx, after, removeAfterStop, clones...)
		}
		return 0, fmt.Errorf("%w: %s", targets.ErrBusy, interference)
	}
	for _, c := range clones {
		switch {
		case !slices.Contains(started, c.ID):
			err = errors.Join(err, t.discard(ctx, c.ID))
		case c.State.Status == container.StateRunning && c.RestartCount == 0:
			kept++
			after.members = append(after.members, c)
		default:
			// The engine resets the code when it restarts a container.
			code := cmp.Or(c.State.ExitCode, t.engine.RunOf(c.ID).ExitCode)
			died := fmt.Errorf("%s exited as soon as it started, with code %d and the output %q", c.PlainName(), code, t.engine.LastOutput(ctx, c))
			err = errors.Join(died, t.discard(ctx, c.ID))
		}
	}
	_ = t.tellProxies(ctx, after.members) // the next sync tries again, and reports it
	return kept, err
}

// lostMember finds a replica that someone removed between two looks, as a quick `docker compose up` does.
func lostMember(before, after *service) string {
	for _, c := range before.members {
		if !slices.ContainsFunc(after.all, func(other backend.Container) bool { return other.ID == c.ID }) {
			return "someone has just removed " + c.PlainName()
		}
	}
	return ""
}

// startAgain starts a stopped container, and runs its post_start hooks.
func (t *target) startAgain(ctx context.Context, s *service, id string) error {
	if err := s.definition.PostStart.Err; err != nil {
		return err
	}
	t.engine.ClaimStart(id)
	return t.start(ctx, id, s.definition.PostStart.Value)
}

// wake leaves zero by starting the container that was kept, and clones that for the rest.
func (t *target) wake(ctx context.Context, s *service, n int) (int, error) {
	if slices.ContainsFunc(s.retiring, func(c backend.Container) bool { return c.ID == s.template.ID }) {
		return 0, fmt.Errorf("%w: %s is still stopping", targets.ErrBusy, s.template.PlainName())
	}
	if err := cmp.Or(t.checkDormant(ctx, s), s.definition.PostStart.Err); err != nil {
		return 0, err
	}
	// The others would count as replicas once one runs.
	for _, c := range without(s.dormant, []backend.Container{s.template}) {
		if err := t.discard(ctx, c.ID); err != nil {
			return 0, err
		}
	}
	t.markUnfinished(ctx, s, keepAfterStop, s.template.ID)
	if err := t.startAgain(ctx, s, s.template.ID); err != nil {
		t.starts.Failed(releaseOf(s.template), err)
		// It may have started before its hook failed, and must stay ours to try again.
		if started, inspectErr := t.engine.Inspect(context.WithoutCancel(ctx), s.template.ID); inspectErr == nil {
			t.retire(ctx, s, keepAfterStop, started)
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
