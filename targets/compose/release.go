package compose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/text"
	"hpad/targets"
)

// release is what the containers of one deploy have in common. A moved tag changes only the image.
type release struct{ image, configHash string }

func releaseOf(c backend.Container) release {
	return release{releaseImage(c), c.Config.Labels[backend.ConfigHashLabel]}
}

// bestTemplate chooses the container to clone. It prefers one that is up, then a proven
// release, then a release that is serving, and then the newest.
func (s *service) bestTemplate() backend.Container {
	doingWell := map[release]bool{}
	for _, c := range s.members {
		if conditionOf(c) == serving {
			doingWell[releaseOf(c)] = true
		}
	}
	// A new release with no health check is proven within seconds. Waiting for that is better than cloning the outdated release.
	isGood := func(c backend.Container) bool {
		return s.proven[releaseOf(c)] || (!hasHealthCheck(c) && conditionOf(c) == serving)
	}
	return slices.MaxFunc(s.members, func(a, b backend.Container) int {
		return cmp.Or(
			rank(a.Up())-rank(b.Up()),
			rank(isGood(a))-rank(isGood(b)),
			rank(doingWell[releaseOf(a)])-rank(doingWell[releaseOf(b)]),
			a.CreatedAt().Compare(b.CreatedAt()),
		)
	})
}

// mixedSince returns when the newest release joined the others, and zero if there is only one.
// Exited containers count: a rollout stops the old half before it removes it.
func (s *service) mixedSince() time.Time {
	began := map[release]time.Time{}
	for _, c := range s.members {
		if first, known := began[releaseOf(c)]; !known || c.CreatedAt().Before(first) {
			began[releaseOf(c)] = c.CreatedAt()
		}
	}
	if len(began) < 2 {
		return time.Time{}
	}
	return slices.MaxFunc(slices.Collect(maps.Values(began)), time.Time.Compare)
}

// rollout says that the service has had mixed releases for less than RolloutWait, as during someone's rollout. It returns "" otherwise.
func (t *target) rollout(s *service) string {
	until := s.mixedSince().Add(t.RolloutWait)
	if time.Now().After(until) {
		return ""
	}
	return "the replicas mix images or settings, as during a rollout, which hpad waits for until " + text.TimeOfDay(until)
}

func (t *target) mixedReleaseNotes(s *service) []targets.Note {
	if s.mixedSince().IsZero() || t.rollout(s) != "" {
		return nil
	}
	return []targets.Note{{Reason: "MixedReleases", Warning: true, Message: fmt.Sprintf(
		"the replicas have mixed images or settings for over %s, so hpad scales again, with copies of the newest release that runs well (that of %s), and removes the others first: finish the rollout, or run `docker compose up -d`",
		t.RolloutWait, s.template.PlainName())}}
}
