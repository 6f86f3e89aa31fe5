package compose

import (
	"context"
	"fmt"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/targets"
)

// deployDetector recognises a count that `docker compose up` took from the service's file.
type deployDetector struct {
	// fileCount is the count in the files, as read when the service was at version. The cached definition
	// cannot supply it, because editing only the count changes no config hash.
	fileCount int
	version   string
	err       error
	// mixed is the count while the service last had several releases. It is reset once only one release is left.
	mixed int
}

// find returns nil unless the service is idle at exactly its file's count, or its new release has failed to start.
func (d *deployDetector) find(ctx context.Context, s *service, busy bool) *targets.Deploy {
	if busy || s.parked {
		return nil
	}
	if s.hasFailedToStart() {
		return &targets.Deploy{}
	}
	if !s.mixedSince().IsZero() {
		d.mixed = s.count()
		return nil
	}
	// A rollout that doubled the service ends by halving it.
	halved := d.mixed == 2*s.count()
	d.mixed = 0
	if d.version != s.version() || d.err != nil {
		d.version = s.version()
		d.fileCount, d.err = s.readFileCount(ctx)
	}
	if halved || d.err != nil || s.count() != d.fileCount {
		return nil
	}
	return &targets.Deploy{RunningSince: s.runningSince(), Prevention: fmt.Sprintf(
		"to keep the count, deploy with `docker compose up -d --scale %s=COUNT`; to stay at the file's, use `hpad pause`", s.name)}
}

func (d *deployDetector) notes(s *service) []targets.Note {
	if d.err == nil || s.filesErr != nil { // unreadable files have a note of their own
		return nil
	}
	return []targets.Note{{Reason: "UnknownFileCount", Warning: true, Message: fmt.Sprintf("no count is restored after a deploy, since the file's is unknown: %v", d.err)}}
}

func (s *service) readFileCount(ctx context.Context) (int, error) {
	definition, err := composefile.Load(ctx, s.files, s.name, s.template.Config.Env)
	if err != nil {
		return 0, err
	}
	return definition.Replicas.Value, definition.Replicas.Err
}

func isReplacement(c backend.Container) bool { return c.Config.Labels[backend.ReplaceLabel] != "" }

// runningSince returns when the service last came out of a stop. It is zero if Compose replaced a
// container that has run ever since, because then the last stop is unknown.
func (s *service) runningSince() (since time.Time) {
	for _, c := range s.members {
		// A start by hand sets the restart count to 0, and the engine's own restarts are no stops.
		started := c.CreatedAt()
		wasStopped := c.RestartCount == 0 && !c.FinishedAt().IsZero()
		if wasStopped {
			started = c.StartedAt()
		}
		switch {
		case !c.Up():
		case isReplacement(c) && !wasStopped:
			return time.Time{}
		case since.IsZero() || started.Before(since):
			since = started
		}
	}
	return since
}
