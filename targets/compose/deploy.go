package compose

import (
	"context"
	"fmt"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
	"hpad/targets"
)

// deploys tells the count that `docker compose up` leaves from any other.
type deploys struct {
	// fileCount is as read for the members at version. The definition will not do:
	// an edit of the count alone changes no config hash.
	fileCount int
	version   string
	err       error
	// mixed is the count of a mix that outlasted its wait, until the service has come to rest with one release.
	mixed int
}

// find returns nil unless the service is at rest, at exactly its file's count or with a release that failed to start.
func (d *deploys) find(ctx context.Context, s *service, busy bool) *targets.Deploy {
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
	if d.mixed = 0; d.version != s.version() || d.err != nil {
		d.version = s.version()
		d.fileCount, d.err = s.readFileCount(ctx)
	}
	if halved || d.err != nil || s.count() != d.fileCount {
		return nil
	}
	return &targets.Deploy{RunningSince: s.runningSince(), Prevention: fmt.Sprintf(
		"to keep the count, deploy with `docker compose up -d --scale %s=COUNT`; to stay at the file's, use `hpad pause`", s.name)}
}

func (d *deploys) notes(s *service) []targets.Note {
	if d.err == nil || s.unreadable != nil { // that has a note of its own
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

// runningSince is zero if a container that Compose put in another's place has not been stopped since.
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
