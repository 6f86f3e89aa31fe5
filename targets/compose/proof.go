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

// provenLabel is on the clones of a release that had proved itself, so that the next agent knows it too.
// Like backend.CloneLabel, it has the image's ID as its value.
const provenLabel = "hpad.proven"

// findProven returns the service's releases that have proved themselves, now or in an earlier look.
// A proof lasts, since an overload fails health checks too, and more replicas are its cure.
func (t *target) findProven(containers []backend.Container) map[release]bool {
	proven := map[release]bool{}
	for _, c := range containers {
		// An exited container may have crashed, unless we stopped it.
		isWitness := c.Up() || t.isParked(c)
		if t.proven[releaseOf(c)] || c.Config.Labels[provenLabel] == c.Image || (isWitness && provesRelease(c)) {
			proven[releaseOf(c)] = true
		}
	}
	return proven
}

// provesRelease reports whether the container has passed its health check or, if it has none, has kept running.
func provesRelease(c backend.Container) bool {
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

// recycles reports whether the container's restarts are its own wish, as with a worker that has a limit on its time or its jobs.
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
	var pace time.Duration
	for i := 1; i < len(checks); i++ {
		pace = max(pace, checks[i].Start.Sub(checks[i-1].Start))
	}
	// Earlier checks may have been slower, so half as much again is allowed for them, and a little more.
	failures := time.Duration(c.State.Health.FailingStreak+2)*pace*3/2 + backend.ProvingTime
	uncounted := cmp.Or(c.Config.Healthcheck, &container.HealthConfig{}).StartPeriod
	return checks[len(checks)-1].Start.Sub(c.StartedAt()) > uncounted+failures
}

// unproven says why the template must not be cloned, and is "" if it may be.
func (s *service) unproven() string {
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

// hasFailedToStart reports whether Compose has replaced the containers with ones that were never started, or exited before they proved their release.
// That needs no events, so an agent that has just started knows it too.
func (s *service) hasFailedToStart() bool {
	return len(s.members) > 0 && !slices.ContainsFunc(s.members, func(c backend.Container) bool {
		// A code of 0 or above 128 may be the answer to a stop signal. A container that the engine could not start has a code too.
		hasFailed := !c.Up() && c.State.ExitCode > 0 && c.State.ExitCode <= 128
		// An `up` that failed at another service leaves its containers unstarted.
		hasFailed = hasFailed && !s.proven[releaseOf(c)] && !provesRelease(c) || isDormant(c)
		return !hasFailed || !isReplacement(c)
	})
}

// failedRelease warns of the wait for a proof that is not likely to come by itself.
func (s *service) failedRelease() []targets.Note {
	if s.hasFailedToStart() || (s.unproven() != "" && isFailing(s.template)) {
		return []targets.Note{{Reason: "FailedRelease", Warning: true, Message: neverRanWell(s.template)}}
	}
	return nil
}
