package compose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/targets"
)

// A release is proven once one of its containers has run well. hpad clones only
// proven releases, so that it never multiplies a broken deploy.

// provenLabel is on the clones of a proven release, so that the next agent knows of it
// too. Its value is the image's ID, as in backend.CloneLabel.
const provenLabel = "hpad.proven"

// findProven returns the service's releases that run well now, or did at an earlier inspection. A release stays
// proven, because an overload also fails health checks, and the cure for that is more replicas.
func (t *target) findProven(containers []backend.Container) map[release]bool {
	proven := map[release]bool{}
	for _, c := range containers {
		// An exited container may have crashed, unless hpad stopped it.
		isEvidence := c.Up() || t.isParked(c)
		if t.proven[releaseOf(c)] || c.Config.Labels[provenLabel] == c.Image || (isEvidence && hasRunWell(c)) {
			proven[releaseOf(c)] = true
		}
	}
	return proven
}

// hasRunWell reports whether the container has passed its health check or, if it has none, has kept running.
func hasRunWell(c backend.Container) bool {
	if hasHealthCheck(c) && !wasHealthy(c) {
		return false
	}
	if hasHealthCheck(c) && c.RestartCount == 0 {
		return true
	}
	return isSteady(c) || earlierRun(c) >= backend.LongRun
}

// isSteady is false for a container in a crash loop, even while it runs.
func isSteady(c backend.Container) bool {
	if recycles(c) {
		return true
	}
	run := time.Since(c.StartedAt())
	if c.State.Status != container.StateRunning {
		run = c.FinishedAt().Sub(c.StartedAt())
	}
	return backend.IsSteady(run, earlierRun(c))
}

// recycles reports whether the container restarts on purpose, like a worker that exits after a fixed time or number of jobs.
func recycles(c backend.Container) bool {
	return c.FinishedLastRun && c.RestartCount > 0 && time.Since(c.CreatedAt()) >= time.Duration(c.RestartCount)*backend.ProvingTime
}

// earlierRun is the average time between the container's crashes, and 0 if it has had none.
func earlierRun(c backend.Container) time.Duration {
	if c.RestartCount == 0 {
		return 0
	}
	return c.StartedAt().Sub(c.CreatedAt()) / time.Duration(c.RestartCount)
}

func hasHealthCheck(c backend.Container) bool {
	return c.State.Health != nil && c.State.Health.Status != container.NoHealthcheck
}

// wasHealthy reports whether the container has ever passed its health check.
func wasHealthy(c backend.Container) bool {
	checks := c.State.Health.Log
	if healthy(c) || slices.ContainsFunc(checks, func(check *container.HealthcheckResult) bool { return check.ExitCode == 0 }) {
		return true
	}
	if c.State.Health.FailingStreak == 0 || len(checks) < 2 {
		return false
	}
	// The engine keeps only five results, but it counts the failures in a row. If those cannot fill the time since
	// the start, a check passed before them: 20 failures, 30 s apart, explain 10 minutes of an hour's run.
	var interval time.Duration
	for i := 1; i < len(checks); i++ {
		interval = max(interval, checks[i].Start.Sub(checks[i-1].Start))
	}
	// Earlier checks may have been slower, so the estimate gets a margin of 50%, two checks and ProvingTime.
	failures := time.Duration(c.State.Health.FailingStreak+2)*interval*3/2 + backend.ProvingTime
	uncounted := cmp.Or(c.Config.Healthcheck, &container.HealthConfig{}).StartPeriod
	return checks[len(checks)-1].Start.Sub(c.StartedAt()) > uncounted+failures
}

// whyUnproven says why the template must not be cloned yet, and returns "" if it may be.
func (s *service) whyUnproven() string {
	c := s.template
	switch {
	case s.count() == 0 || s.proven[releaseOf(c)]:
		return ""
	case isFailing(c):
		return neverRanWell(c)
	case hasHealthCheck(c):
		return fmt.Sprintf("hpad adds no copy of a release until it has passed its health check, which %s has yet to do", c.PlainName())
	// A service's first containers replace nothing that worked, and need not wait.
	case isReplacement(c) || !s.mixedSince().IsZero():
		return fmt.Sprintf("hpad adds no copy of a new release until it has run for %s, which %s has yet to do", backend.ProvingTime, c.PlainName())
	}
	return ""
}

func neverRanWell(c backend.Container) string {
	return fmt.Sprintf("the release of %s has never run well, so hpad adds no copy of it: deploy a fix, or the release before it", c.PlainName())
}

// hasFailedToStart reports whether Compose has replaced the containers with new ones that never started, or that exited before
// their release was proven. It uses no events, so it also works in an agent that has just started.
func (s *service) hasFailedToStart() bool {
	return len(s.members) > 0 && !slices.ContainsFunc(s.members, func(c backend.Container) bool {
		// A code of 0 or above 128 may be the answer to a stop signal. A container that the engine could not start has a code too.
		hasFailed := !c.Up() && c.State.ExitCode > 0 && c.State.ExitCode <= 128
		// An `up` that failed at another service leaves its containers unstarted.
		hasFailed = hasFailed && !s.proven[releaseOf(c)] && !hasRunWell(c) || isUnstarted(c)
		return !hasFailed || !isReplacement(c)
	})
}

// failedReleaseNotes warns of a release that is unlikely ever to be proven without a new deploy.
func (s *service) failedReleaseNotes() []targets.Note {
	if s.hasFailedToStart() || (s.whyUnproven() != "" && isFailing(s.template)) {
		return []targets.Note{{Reason: "FailedRelease", Warning: true, Message: neverRanWell(s.template)}}
	}
	return nil
}
