package compose

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"

	backend "hpad/internal/backend/docker"
)

const (
	// A comparison reads the whole image, so it goes on in the background once a sync has waited this long.
	comparisonWait    = 3 * time.Second
	comparisonTimeout = 30 * time.Minute
)

// comparison compares a lost image with the image that has its tag now.
type comparison struct {
	// done closes once the other fields are set.
	done       chan struct{}
	difference string
	err        error
}

// findSubstitute returns the ID of an image that is identical to the lost image of c. Its error is worded to end the caller's sentence.
func (t *target) findSubstitute(ctx context.Context, c backend.Container) (string, error) {
	const fix = "run `docker compose up -d`"
	var cause error
	// hpad's own tag may hold an earlier substitute, which has since lost the service's tag.
	for _, tag := range []string{t.keptTag(), c.Config.Image} {
		tagged, err := t.engine.Client.ImageInspect(ctx, tag)
		if errdefs.IsNotFound(err) {
			cause = fmt.Errorf("no image is named %s: %s", tag, fix)
			continue
		} else if err != nil {
			return "", fmt.Errorf("%s cannot be inspected: %w", tag, err)
		}
		difference, err := t.compare(ctx, c, tagged.ID)
		if err != nil {
			return "", fmt.Errorf("it has yet to be compared with %s: %w", tag, err)
		}
		if difference == "" {
			return tagged.ID, nil
		}
		cause = fmt.Errorf("%s is another release, which differs in %s: %s", tag, difference, fix)
	}
	return "", cause
}

// compare says how an image differs from the image of c, and returns "" if it does not.
func (t *target) compare(ctx context.Context, c backend.Container, image string) (string, error) {
	key := [2]string{c.Image, image}
	running := t.comparisons[key]
	if running == nil {
		running = t.startComparison(ctx, c, image)
		t.comparisons[key] = running
	}
	select {
	case <-running.done:
	case <-ctx.Done():
		return "", ctx.Err()
	case <-time.After(comparisonWait):
		return "", errors.New("hpad is reading both")
	}
	if running.err != nil {
		delete(t.comparisons, key)
	}
	return running.difference, running.err
}

func (t *target) startComparison(ctx context.Context, c backend.Container, image string) *comparison {
	started := &comparison{done: make(chan struct{})}
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), comparisonTimeout)
		defer cancel()
		started.difference, started.err = t.engine.Difference(ctx, c, image)
		close(started.done)
	}()
	return started
}
