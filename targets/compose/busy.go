package compose

import (
	"regexp"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/state"
)

const (
	// Compose creates a container, and starts it once its dependencies are ready. A container that has
	// waited longer than this was abandoned, and must not block scaling for ever.
	composeStartTimeout = 5 * time.Minute
	// `compose stop` stops a service's dependents first. A slow dependent blocks scaling for no longer than this.
	siblingStopTimeout = 30 * time.Second
)

// temporaryName is how Compose names a replacement until the old container is gone.
var temporaryName = regexp.MustCompile(`^[0-9a-f]{12}_`)

func finalName(c backend.Container) string { return temporaryName.ReplaceAllString(c.PlainName(), "") }

// busy says what someone else is doing to the service. Compose acts on the containers that it
// listed when it began, so a clone made meanwhile would outlive a stop, or keep the old release.
func (t *target) busy(s *service) string {
	for _, c := range s.members {
		switch {
		case temporaryName.MatchString(c.PlainName()) && time.Since(c.CreatedAt()) < composeStartTimeout+c.Grace():
			return "Compose is recreating " + finalName(c)
		case awaitsStart(c):
			return "Compose has created " + c.PlainName() + " and has yet to start it"
		case c.State.Status == container.StateRemoving:
			return "someone is removing " + c.PlainName()
		case s.inPreStop[c.ID]:
			return "Compose is running the pre_stop hook of " + c.PlainName()
		}
	}
	for _, stop := range t.engine.Stops(t.id.Project) {
		timeout := siblingStopTimeout
		stopSignal := ""
		if i := slices.IndexFunc(s.members, func(c backend.Container) bool { return c.ID == stop.Container }); i >= 0 {
			timeout += s.members[i].Grace()
			stopSignal = s.members[i].Config.StopSignal
		}
		// The engine also replays the signals that an earlier agent sent, so the stored removals decide which are hpad's.
		ours := slices.ContainsFunc(t.removals, func(d state.PendingRemoval) bool { return d.ID == stop.Container && !d.Kept }) ||
			(s.parked && s.template.ID == stop.Container)
		if !ours && stop.Ends(stopSignal) && time.Since(stop.Signalled) < timeout {
			return "someone is stopping " + stop.Name
		}
	}
	return t.rollout(s)
}

func awaitsStart(c backend.Container) bool {
	return c.State.Status == container.StateCreated && c.State.Error == "" && time.Since(c.CreatedAt()) < composeStartTimeout
}
