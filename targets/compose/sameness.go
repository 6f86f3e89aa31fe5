package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
)

// selfContainedLabel says that a service has no post_start hook, and no inline config or secret outside /run/secrets.
// Its containers then show all that a clone needs. The owner may set it, and a clone has it if the engine proved that.
const selfContainedLabel = "hpad.self-contained"

// hookSettle is how long a container must have run before the lack of a hook means anything.
const hookSettle = 3 * time.Second

// vet finds out what keeps a service from being cloned. It follows define.
func (t *target) vet(ctx context.Context, s *service) {
	if !t.AllowSharedVolumes {
		s.sharedData = backend.SharedData(s.sharedMounts(), s.template.Config.Volumes)
	}
	if s.unreadable == nil {
		return
	}
	if doubt := t.doubtWithoutFiles(ctx, s); doubt != nil {
		// With its hooks unknown, not even a parked container is started.
		s.definition.PostStart.Err = fmt.Errorf("%w, and %w: let hpad read the files, or give the service the label %s=true if it has no post_start hook and no inline config",
			s.unreadable, doubt, selfContainedLabel)
	}
}

// doubtWithoutFiles returns nil if the engine alone shows all that Compose gave the template.
func (t *target) doubtWithoutFiles(ctx context.Context, s *service) error {
	current := releaseOf(s.template)
	peers := slices.DeleteFunc(slices.Clone(s.all), func(c backend.Container) bool { return releaseOf(c) != current })
	isLabelled := slices.ContainsFunc(peers, func(c backend.Container) bool { return strings.EqualFold(c.Config.Labels[selfContainedLabel], "true") })
	if isLabelled || t.selfContained == current {
		return nil
	}
	// Only a container that Compose made can show what Compose does.
	originals := slices.DeleteFunc(peers, func(c backend.Container) bool {
		return c.Config.Labels[backend.CloneLabel] != "" || c.StartedAt().IsZero()
	})
	if len(originals) == 0 {
		return errForgotten
	}
	original := slices.MaxFunc(originals, func(a, b backend.Container) int { return a.CreatedAt().Compare(b.CreatedAt()) })
	err := t.proveSelfContained(ctx, original)
	if err == nil {
		t.selfContained = current
	}
	return err
}

var errForgotten = errors.New("the engine does not recall whether Compose copied files into the service's containers or ran hooks in them")

// proveSelfContained goes by the engine's events: Compose copies each inline file by itself, and runs each hook as a command.
func (t *target) proveSelfContained(ctx context.Context, c backend.Container) error {
	if time.Since(c.StartedAt()) < hookSettle {
		return fmt.Errorf("%s has only just started, so a hook may yet come", c.PlainName())
	}
	birth, err := t.engine.BirthOf(ctx, c)
	if err != nil {
		return err
	}
	if !birth.Recalled {
		return errForgotten
	}
	if birth.Commands > 0 {
		return fmt.Errorf("a command was run in %s after its start, which may be a post_start hook", c.PlainName())
	}
	secrets, err := t.copiedSecrets(ctx, c)
	if err == nil && len(secrets) != birth.Copies {
		return fmt.Errorf("the files that were copied into %s are not just those under %s", c.PlainName(), composefile.SecretsDir)
	}
	return err
}

// copiedSecrets lists the files under /run/secrets that are neither the image's nor mounts.
func (t *target) copiedSecrets(ctx context.Context, c backend.Container) ([]string, error) {
	changes, err := t.engine.Client.ContainerDiff(ctx, c.ID)
	var files []string
	for _, change := range changes {
		isFolder := slices.ContainsFunc(changes, func(other container.FilesystemChange) bool { return strings.HasPrefix(other.Path, change.Path+"/") })
		if strings.HasPrefix(change.Path, composefile.SecretsDir+"/") && change.Kind != container.ChangeDelete && !isFolder && !isMounted(c, change.Path) {
			files = append(files, change.Path)
		}
	}
	return files, err
}

// mayDiffer returns why a clone might not be the same as a replica that Compose makes.
func (s *service) mayDiffer() error {
	if setting := s.definition.Uncopyable; setting != "" {
		return fmt.Errorf("hpad cannot give a clone the service's %s", setting)
	}
	return cmp.Or(s.definition.PostStart.Err, s.definition.InjectedFiles.Err, s.hiddenDoubt())
}
