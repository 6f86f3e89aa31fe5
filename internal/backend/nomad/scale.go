package nomad

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/targets"
)

// A scale takes Nomad milliseconds. One that hangs must not keep its policy from syncing for minutes.
const scaleTimeout = 10 * time.Second

// Scale sets a group's count if the job is still at index. It returns the errors of [targets].
func (t *Tracker) Scale(ctx context.Context, group string, count int, index uint64, message string) error {
	ctx, cancel := context.WithTimeout(ctx, scaleTimeout)
	defer cancel()
	select {
	case t.writing <- struct{}{}:
		defer func() { <-t.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer t.writes.Add(1)
	// Nomad ignores the index before 1.8.
	spec, err := t.backend.Spec(ctx, t.id)
	if err != nil {
		return err
	}
	conflict := fmt.Errorf("job %q: %w", t.id.Name, targets.ErrConflict)
	if spec.Index != index {
		return conflict
	}
	if t.backend.tagReleases > 0 {
		// Replicas matter more than tags, so a failure is only reported.
		t.tagErr.Store(new(t.tagReleases(ctx, value(t.latest.Load()).History)))
	}

	capability := "scale-job"
	if err = t.scale(ctx, spec, group, count, message); t.backend.bypass && says(err, blocked) {
		capability, err = "submit-job, which nomad.bypass_deployments uses,", t.bypass(ctx, spec, group, count, message)
	}
	switch {
	case says(err, blocked):
		return fmt.Errorf("%w: job %q has an open deployment", targets.ErrBusy, t.id.Name)
	case errors.Is(err, errUnproven):
		return fmt.Errorf("%w: job %q has an open deployment, and %w", targets.ErrBusy, t.id.Name, err)
	case says(err, outdated):
		return conflict
	}
	return explain(err, capability, t.id.Namespace)
}

// Nomad tells these two from other errors only by their text.
const (
	blocked  = "active deployment"
	outdated = "conflicting job modify index"
)

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func (t *Tracker) scale(ctx context.Context, spec Spec, group string, count int, message string) error {
	settled := t.backend.bypass && t.isSettled(ctx, spec)
	reply, _, err := t.backend.client.Jobs().ScaleWithRequest(t.id.Name, &api.ScalingRequest{
		Count:          new(int64(count)),
		Target:         map[string]string{"Job": t.id.Name, "Group": group},
		Message:        message,
		JobModifyIndex: spec.Index,
	}, write(ctx, t.id.Namespace))
	if err == nil && settled {
		t.ownVersion.Store(reply.JobModifyIndex)
	}
	return err
}
