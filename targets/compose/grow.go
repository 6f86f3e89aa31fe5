package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

	ids := make([]string, n)
	var clones errgroup.Group
	clones.SetLimit(parallelClones)
	for i := range n {
		clones.Go(func() (err error) {
			ids[i], err = plan.clone(ctx, s.nextNumber()+i)
			return err
		})
	}
	failure := clones.Wait()
	kept, err := t.review(ctx, s, slices.DeleteFunc(ids, func(id string) bool { return id == "" }))
	return kept, cmp.Or(failure, err)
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
	return kept, err
}

// wake leaves zero by starting the container that was kept, and clones that for the rest.
func (t *target) wake(ctx context.Context, s *service, n int) (int, error) {
	if n == 0 {
		return 0, nil
	}
	if slices.ContainsFunc(s.retiring, func(c backend.Container) bool { return c.ID == s.template.ID }) {
		return 0, fmt.Errorf("%w: %s is still stopping", targets.ErrBusy, s.template.PlainName())
	}
	if err := s.definition.PostStart.Err; err != nil {
		return 0, err
	}
	if err := t.start(ctx, s.template.ID, s.definition.PostStart.Value); err != nil {
		// It may have started before its hook failed, and must stay ours to try again.
		if started, inspectErr := t.engine.Client.ContainerInspect(context.WithoutCancel(ctx), s.template.ID); inspectErr == nil {
			t.retire(ctx, s, keepAfterStop, backend.Container{InspectResponse: started})
		}
		return 0, err
	}
	if n == 1 {
		return 1, nil
	}
	awake, err := t.look(ctx)
	if err != nil {
		return 1, err
	}
	added, err := t.grow(ctx, awake, n-1)
	return 1 + added, err
}
