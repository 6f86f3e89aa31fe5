package compose

import (
	"context"
	"fmt"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/composefile"
	"hpad/targets"
)

// deploys tells the count that `docker compose up` leaves from any other.
type deploys struct {
	// fileCount is as read for the members at version, and 0 if it is unknown. The definition will not do:
	// an edit of the count alone changes no config hash.
	fileCount int
	version   string
	// mixed is the count when the service last mixed releases, until it has come to rest with one.
	mixed int
}

// find returns nil unless the service is at rest, at exactly its file's count.
func (d *deploys) find(ctx context.Context, s *service, busy bool) *targets.Deploy {
	if !s.mixedSince().IsZero() {
		d.mixed = max(d.mixed, s.count())
		return nil
	}
	if busy {
		return nil
	}
	// A rollout that doubled the service ends by halving it.
	halved := d.mixed == 2*s.count()
	if d.mixed = 0; d.version != s.version() {
		d.fileCount = 0
		if definition, err := composefile.Load(ctx, backend.FilesOf(s.template.Config.Labels), s.name, s.template.Config.Env); err == nil {
			d.fileCount, d.version = definition.Replicas.Value, s.version()
		}
	}
	if halved || s.count() != d.fileCount {
		return nil
	}
	return &targets.Deploy{RunningSince: s.runningSince(), Prevention: fmt.Sprintf(
		"to keep the count, deploy with `docker compose up -d --scale %s=COUNT`; to stay at the file's, use `hpad pause`", s.name)}
}

// runningSince is zero if a container carries on from an earlier one: Compose's replacement, or one that the engine restarted.
func (s *service) runningSince() (since time.Time) {
	for _, c := range s.members {
		switch {
		case !c.Up():
		case c.RestartCount > 0, c.Config.Labels[backend.ReplaceLabel] != "" && c.FinishedAt().IsZero():
			return time.Time{}
		case since.IsZero() || c.StartedAt().Before(since):
			since = c.StartedAt()
		}
	}
	return since
}
