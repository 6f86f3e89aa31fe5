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
	// crashCheckDelay is long enough for a command that cannot run at all to exit.
	crashCheckDelay = 300 * time.Millisecond
)

// grow adds up to n containers, and returns how many of them stay.
func (t *target) grow(ctx context.Context, s *service, n int) (int, error) {
	if limit, found := s.lowestLimit(); found && s.count()+n > limit.maxReplicas {
		return 0, errors.New(limit.String())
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
	clones, createErr := tryEach(numbers, func(number int) (newClone, error) { return plan.create(ctx, number) })
	var created []string
	for _, clone := range clones {
		created = append(created, clone.id)
	}
	t.markUnfinished(ctx, s, removeAfterStop, created...)
	started, startErr := tryEach(clones, func(clone newClone) (string, error) { return clone.id, plan.finish(ctx, clone) })
	t.markFinished(ctx, started...)
	kept, err := t.verifyClones(ctx, s, created, started)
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

// verifyClones removes the clones that failed to start or died at once. It removes all
// of them if Compose began to work on the service meanwhile.
func (t *target) verifyClones(ctx context.Context, before *service, created, started []string) (kept int, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	time.Sleep(crashCheckDelay)
	after, err := t.inspectService(ctx)
	if err != nil {
		return len(started), err
	}
	p, err := t.inspectProject(ctx)
	if err != nil {
		return len(started), err
	}
	isNew := func(c backend.Container) bool { return slices.Contains(created, c.ID) }
	clones := slices.DeleteFunc(slices.Clone(after.all), func(c backend.Container) bool { return !isNew(c) })
	after.members = slices.DeleteFunc(after.members, isNew)

	if interference := cmp.Or(after.disabled(), t.busy(after), p.recreateInProgress(), removedMember(before, after)); interference != "" {
		// An `up` may have listed the clones, so a later sync removes them. Otherwise they go at
		// once, since they would keep a `down` from removing the network.
		if p.upInProgress() != "" && slices.ContainsFunc(after.members, func(c backend.Container) bool { return c.Up() || awaitsStart(c) }) {
			t.markForRemoval(ctx, after, removeAfterStop, clones...)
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
	_ = t.notifyProxies(ctx, after.members) // the next sync tries again, and reports it
	return kept, err
}

// removedMember names a replica that someone removed between two inspections, as a quick `docker compose up` does.
func removedMember(before, after *service) string {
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

// wake scales up from zero. It starts the parked container, and then clones that for the other n-1 replicas.
func (t *target) wake(ctx context.Context, s *service, n int) (int, error) {
	if slices.ContainsFunc(s.retiring, func(c backend.Container) bool { return c.ID == s.template.ID }) {
		return 0, fmt.Errorf("%w: %s is still stopping", targets.ErrBusy, s.template.PlainName())
	}
	if err := cmp.Or(t.checkUnstarted(ctx, s), s.definition.PostStart.Err); err != nil {
		return 0, err
	}
	// The other unstarted containers would count as replicas once the template runs.
	for _, c := range without(s.unstarted, []backend.Container{s.template}) {
		if err := t.discard(ctx, c.ID); err != nil {
			return 0, err
		}
	}
	t.markUnfinished(ctx, s, keepAfterStop, s.template.ID)
	if err := t.startAgain(ctx, s, s.template.ID); err != nil {
		t.starts.Failed(releaseOf(s.template), err)
		// The container may have started before its hook failed. Parking it again lets a later sync retry.
		if started, inspectErr := t.engine.Inspect(context.WithoutCancel(ctx), s.template.ID); inspectErr == nil {
			t.retire(ctx, s, keepAfterStop, started)
		}
		return 0, err
	}
	t.markFinished(ctx, s.template.ID)
	if n == 1 {
		return 1, nil
	}
	awake, err := t.inspectService(ctx)
	if err != nil {
		return 1, err
	}
	if whyUnproven := awake.whyUnproven(); whyUnproven != "" {
		return 1, fmt.Errorf("%w: %s", targets.ErrBusy, whyUnproven)
	}
	added, err := t.grow(ctx, awake, n-1)
	return 1 + added, err
}
