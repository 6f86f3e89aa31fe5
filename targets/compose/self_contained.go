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

// selfContainedLabel says that a service has no post_start hook, and no inline config or secret outside /run/secrets. hpad can then clone
// it without the project's files. The owner may set the label, and hpad sets it on a clone if the engine's events showed the same.
const selfContainedLabel = "hpad.self-contained"

// hookStartDelay is how long a container must have run before hpad concludes that no hook is coming.
const hookStartDelay = 3 * time.Second

// checkCloneable records in s what keeps the service from being cloned. The definition must be loaded first.
func (t *target) checkCloneable(ctx context.Context, s *service) {
	if !t.AllowSharedVolumes && len(s.template.Config.Volumes) > 0 {
		s.sharedMounts = t.sharedMounts(ctx, s)
	}
	if s.filesErr == nil {
		return
	}
	if mismatch := t.checkWithoutFiles(ctx, s); mismatch != nil {
		// With its hooks unknown, not even a parked container is started.
		s.definition.PostStart.Err = fmt.Errorf("%w, and %w: let hpad read the files, or give the service the label %s=true if it has no post_start hook and no inline config",
			s.filesErr, mismatch, selfContainedLabel)
	}
}

// checkWithoutFiles returns nil if the engine alone shows everything that Compose gave the template.
func (t *target) checkWithoutFiles(ctx context.Context, s *service) error {
	current := releaseOf(s.template)
	peers := slices.DeleteFunc(slices.Clone(s.all), func(c backend.Container) bool { return releaseOf(c) != current })
	isLabelled := slices.ContainsFunc(peers, func(c backend.Container) bool { return strings.EqualFold(c.Config.Labels[selfContainedLabel], "true") })
	if isLabelled || t.selfContained == current {
		return nil
	}
	// Only a container that Compose made can show what Compose does.
	originals := slices.DeleteFunc(peers, func(c backend.Container) bool {
		return isClone(c) || c.StartedAt().IsZero()
	})
	if len(originals) == 0 {
		return errEventsGone
	}
	err := t.checkEvents(ctx, newestOf(originals))
	if err == nil {
		t.selfContained = current
	}
	return err
}

var errEventsGone = errors.New("the engine does not recall whether Compose copied files into the service's containers or ran hooks in them")

// checkEvents returns nil if the engine's events show that c is self-contained. Compose causes
// one copy event for each inline file, and one exec event for each hook.
func (t *target) checkEvents(ctx context.Context, c backend.Container) error {
	if time.Since(c.StartedAt()) < hookStartDelay {
		return fmt.Errorf("%s has only just started, so a hook may yet come", c.PlainName())
	}
	startup, err := t.engine.StartupOf(ctx, c)
	if err != nil {
		return err
	}
	if !startup.Complete {
		return errEventsGone
	}
	if startup.Commands > 0 {
		return fmt.Errorf("a command was run in %s after its start, which may be a post_start hook", c.PlainName())
	}
	secrets, err := t.copiedSecrets(ctx, c)
	if err == nil && len(secrets) != startup.Copies {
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

// cloneMismatch returns why a clone might differ from a replica that Compose creates, and nil if it would not.
func (s *service) cloneMismatch() error {
	if setting := s.definition.Uncopyable; setting != "" {
		return fmt.Errorf("hpad cannot give a clone the service's %s", setting)
	}
	return cmp.Or(s.definition.PostStart.Err, s.definition.InjectedFiles.Err, s.podmanMismatch())
}
