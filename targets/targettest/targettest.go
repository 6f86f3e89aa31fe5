// Package targettest checks that a target keeps the contract in package targets.
// It returns errors and does not import testing, so that a program can run the check too.
package targettest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hpad/scaler"
	"hpad/targets"
)

const pollInterval = 100 * time.Millisecond

// Subject is what a check runs on.
type Subject struct {
	// Target is a real workload at a count of 1 that may be scaled to 3. It ends at 1 again.
	Target targets.Target
	// Missing, if set, is a target of the same driver whose workload does not exist.
	Missing targets.Target
	// Peek, if set, describes the workload without the target's help. It shows changes that the target's state would not.
	Peek func() string
	// Patience is how long the workload may take to settle after each change. The default is a minute.
	Patience time.Duration
}

// Check scales the subject up and down, and returns the first rule that it breaks.
func Check(ctx context.Context, subject Subject) error {
	c := &checker{Subject: subject}
	if c.Patience == 0 {
		c.Patience = time.Minute
	}
	if c.Peek == nil {
		c.Peek = func() string { return "" }
	}
	for _, rule := range []struct {
		name  string
		check func(context.Context) error
	}{
		{"observing starts nothing", c.staysUntouched},
		{"it reports a settled workload", func(ctx context.Context) error { return c.settle(ctx, 1) }},
		{"observing changes nothing", c.staysSettled},
		{"it scales up and keeps its replicas", c.scalesUp},
		{"it refuses a stale version", c.refusesStaleVersion},
		{"it does nothing once its context has ended", c.respectsContext},
		{"it scales down and starts no replica", c.scalesDown},
		{"it tells a missing workload from an empty one", c.reportsMissing},
	} {
		if err := rule.check(ctx); err != nil {
			return fmt.Errorf("%s: %w", rule.name, err)
		}
	}
	return nil
}

type checker struct {
	Subject
	// settled is the last state in which all replicas were ready and the target was not busy.
	settled      targets.State
	staleVersion string
}

// staysUntouched observes with no call to Supervise or Maintain, as a dry run does.
func (c *checker) staysUntouched(ctx context.Context) error {
	before := c.Peek()
	for range 3 {
		if _, err := c.Target.Observe(ctx); err != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
	if after := c.Peek(); after != before {
		return fmt.Errorf("%q became %q", before, after)
	}
	return nil
}

func (c *checker) staysSettled(ctx context.Context) error {
	if err := c.staysUntouched(ctx); err != nil {
		return err
	}
	state, err := c.observe(ctx, 1)
	if err == nil && (state.Version != c.settled.Version || !slices.Equal(liveIDs(state), liveIDs(c.settled))) {
		return fmt.Errorf("version %q with %q became %q with %q", c.settled.Version, liveIDs(c.settled), state.Version, liveIDs(state))
	}
	return err
}

func (c *checker) scalesUp(ctx context.Context) error {
	before := c.settled
	c.staleVersion = before.Version
	if err := c.scale(ctx, 3); err != nil {
		return err
	}
	return checkContains(c.settled, before)
}

func (c *checker) scalesDown(ctx context.Context) error {
	before := c.settled
	if err := c.scale(ctx, 1); err != nil {
		return err
	}
	return checkContains(before, c.settled)
}

func (c *checker) refusesStaleVersion(ctx context.Context) error {
	result, err := c.Target.Scale(ctx, targets.Request{Count: 2, Version: c.staleVersion, Reason: "contract check"})
	if !errors.Is(err, targets.ErrConflict) || result.Changed {
		return errors.Join(fmt.Errorf("got %+v, want no change and ErrConflict", result), err)
	}
	return c.settle(ctx, 3)
}

func (c *checker) respectsContext(ctx context.Context) error {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := c.Target.Observe(ended); err == nil {
		return errors.New("an Observe succeeded")
	}
	if _, err := c.Target.Scale(ended, targets.Request{Count: 2, Version: c.settled.Version}); err == nil {
		return errors.New("a Scale succeeded")
	}
	return c.settle(ctx, 3)
}

func (c *checker) reportsMissing(ctx context.Context) error {
	if c.Missing == nil {
		return nil
	}
	if _, err := c.Missing.Observe(ctx); !errors.Is(err, targets.ErrNotFound) {
		return errors.Join(errors.New("want ErrNotFound"), err)
	}
	return nil
}

func (c *checker) scale(ctx context.Context, count int) error {
	result, err := c.Target.Scale(ctx, targets.Request{Count: count, Version: c.settled.Version, Reason: "contract check"})
	if err != nil {
		return err
	}
	if want := (targets.Result{Changed: true, Count: count, Detail: result.Detail}); result != want {
		return fmt.Errorf("got %+v, want %+v", result, want)
	}
	before := c.settled.Version
	if err := c.settle(ctx, count); err != nil {
		return err
	}
	if c.settled.Version == before {
		return fmt.Errorf("the version stayed %q", before)
	}
	return nil
}

// settle waits for count ready replicas and no others. Every state on the way must keep the rules too.
func (c *checker) settle(ctx context.Context, count int) error {
	deadline := time.Now().Add(c.Patience)
	for {
		if supervisor, ok := c.Target.(targets.Supervisor); ok {
			supervisor.Supervise(ctx)
		}
		state, err := c.observe(ctx, count)
		if err != nil {
			return err
		}
		if maintainer, ok := c.Target.(targets.Maintainer); ok {
			maintainer.Maintain(ctx)
		}
		unready := slices.ContainsFunc(state.Replicas, func(r scaler.Replica) bool { return !r.Ready })
		if state.Busy == "" && !unready && len(state.Replicas) == count {
			c.settled = state
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("not settled at %d after %s: %+v", count, c.Patience, state)
		}
		time.Sleep(pollInterval)
	}
}

func (c *checker) observe(ctx context.Context, count int) (targets.State, error) {
	state, err := c.Target.Observe(ctx)
	switch {
	case err != nil:
		return state, err
	case state.Count != count:
		return state, fmt.Errorf("the count is %d, want %d", state.Count, count)
	case state.Disabled != "":
		return state, fmt.Errorf("it is disabled: %s", state.Disabled)
	case len(liveIDs(state)) < count:
		return state, fmt.Errorf("%d replicas are pending or running at a count of %d; those not yet placed are pending", len(liveIDs(state)), count)
	}
	seen := map[string]bool{"": true}
	for _, r := range state.Replicas {
		switch {
		case seen[r.ID]:
			return state, fmt.Errorf("the replica ID %q is empty or repeated", r.ID)
		case !r.State.Live() && r.State != scaler.Stopping && r.State != scaler.Failed:
			return state, fmt.Errorf("replica %s has the state %q", r.ID, r.State)
		case r.Ready && r.State != scaler.Running:
			return state, fmt.Errorf("replica %s is ready, but %s", r.ID, r.State)
		case r.State == scaler.Running && (r.Started.IsZero() || r.ReadyChanged.Before(r.Started)):
			return state, fmt.Errorf("replica %s started at %s, and its readiness changed at %s", r.ID, r.Started, r.ReadyChanged)
		}
		seen[r.ID] = true
	}
	return state, nil
}

func liveIDs(state targets.State) []string {
	var ids []string
	for _, r := range state.Replicas {
		if r.State.Live() {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func checkContains(larger, smaller targets.State) error {
	for _, id := range liveIDs(smaller) {
		if !slices.Contains(liveIDs(larger), id) {
			return fmt.Errorf("replica %s is not among %q", id, liveIDs(larger))
		}
	}
	return nil
}
