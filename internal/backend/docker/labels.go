package docker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"

	"hpad/internal/policy/composefile"
)

const (
	hpadPrefix    = "hpad."
	composePrefix = "com.docker.compose."
	// askAgainAfter is how long a missing image, or a label that the files lack, is taken to stay so.
	askAgainAfter = 30 * time.Second
)

// Labels are a container's, sorted by who set them. The engine adds the labels of the image
// to those of the container, but an image's maker has no say in what hpad does.
type Labels struct {
	// Own has them all, but for the ones below.
	Own map[string]string
	// Inherited names the labels that would have an effect, and come from the image.
	Inherited []string
	// Unverified names those that may come from the image, which cannot be inspected.
	Unverified []string
	// Impostor is set if only the image's labels make the container look like one of Compose's.
	Impostor bool
}

// labelCache keeps a poll from inspecting images and reading files.
type labelCache struct {
	mu sync.Mutex
	// images is by ID, which fixes an image's labels for good.
	images       map[string]imageFacts
	declarations map[deployedService]declaration
}

// imageFacts are what we need to know of an image.
type imageFacts struct {
	// labels are those that hpad or Compose reads.
	labels     map[string]string
	volumes    map[string]struct{}
	healthTest []string
	// missingAt is set if the engine no longer had the image, or would not show it.
	missingAt time.Time
}

type deployedService struct {
	ServiceID
	image, configHash string
}

// declaration is the labels that a service's files were seen to give it.
type declaration struct {
	labels map[string]bool
	readAt time.Time
}

// sortLabels finds out who set each label of a container.
func (b *Backend) sortLabels(ctx context.Context, imageID string, all map[string]string) (Labels, error) {
	image, err := b.imageFacts(ctx, imageID)
	if err != nil {
		return Labels{}, err
	}
	sorted := Labels{Own: maps.Clone(all), Impostor: image.explainsMembership(all)}
	// Compose overwrites each of its other labels, and sets these two only at times.
	for _, label := range []string{EnvFilesLabel, ReplaceLabel} {
		if image.has(label, all[label]) {
			delete(sorted.Own, label)
			sorted.Inherited = append(sorted.Inherited, label)
		}
	}

	isMissing := !image.missingAt.IsZero()
	var suspects []string
	for label, value := range all {
		// No image can hold its own ID, with which the labels that hpad sets begin.
		mayBeInherited := image.has(label, value) || (isMissing && !strings.HasPrefix(value, imageID))
		if strings.HasPrefix(label, hpadPrefix) && mayBeInherited {
			suspects = append(suspects, label)
		}
	}
	// The owner may have set the very value that the image has. Only the project's files show that.
	if len(suspects) > 0 && !sorted.Impostor {
		suspects = b.undeclared(ctx, imageID, sorted.Own, suspects)
	}
	slices.Sort(suspects)
	for _, label := range suspects {
		delete(sorted.Own, label)
	}
	if isMissing {
		sorted.Unverified = suspects
	} else {
		sorted.Inherited = append(sorted.Inherited, suspects...)
	}
	return sorted, ctx.Err()
}

func (i imageFacts) has(label, value string) bool {
	inImage, present := i.labels[label]
	return present && inImage == value
}

// explainsMembership finds a plain container of an image that was committed from one of Compose's, or made to look so.
// Where Compose runs such an image, one label differs at least: the one that holds the image's own ID.
func (i imageFacts) explainsMembership(labels map[string]string) bool {
	for label, value := range labels {
		if strings.HasPrefix(label, composePrefix) && !i.has(label, value) {
			return false
		}
	}
	return labels[OneOffLabel] != ""
}

func (b *Backend) imageFacts(ctx context.Context, id string) (imageFacts, error) {
	b.labels.mu.Lock()
	image, known := b.labels.images[id]
	b.labels.mu.Unlock()
	if known && (image.missingAt.IsZero() || time.Since(image.missingAt) < askAgainAfter) {
		return image, nil
	}

	image = imageFacts{}
	switch found, err := b.Client.ImageInspect(ctx, id); {
	// A proxy in front of the engine may allow no call about images.
	case errdefs.IsNotFound(err), errdefs.IsPermissionDenied(err):
		image.missingAt = time.Now()
	case err != nil:
		return image, fmt.Errorf("inspecting the image %.19s: %w", id, err)
	case found.Config != nil:
		image.labels = found.Config.Labels
		image.volumes = found.Config.Volumes
		if check := found.Config.Healthcheck; check != nil {
			image.healthTest = check.Test
		}
		maps.DeleteFunc(image.labels, func(label, _ string) bool {
			return !strings.HasPrefix(label, hpadPrefix) && !strings.HasPrefix(label, composePrefix)
		})
	}
	b.labels.mu.Lock()
	defer b.labels.mu.Unlock()
	b.labels.images[id] = image
	return image, nil
}

// undeclared returns the suspects that the files of the container's service do not give it.
// A label that they gave it once stays its own, since an edit of the files changes no container.
func (b *Backend) undeclared(ctx context.Context, imageID string, labels map[string]string, suspects []string) []string {
	service := deployedService{ServiceID{labels[ProjectLabel], labels[ServiceLabel]}, imageID, labels[ConfigHashLabel]}
	b.labels.mu.Lock()
	known := b.labels.declarations[service]
	b.labels.mu.Unlock()
	suspects = slices.DeleteFunc(suspects, func(label string) bool { return known.labels[label] })
	if len(suspects) == 0 || labels[OneOffLabel] == "" || time.Since(known.readAt) < askAgainAfter {
		return suspects
	}

	declared := map[string]bool{}
	maps.Copy(declared, known.labels)
	// Files that cannot be read vouch for no label.
	if read, err := composefile.DeclaredLabels(ctx, b.FilesOf(labels), service.Service, labels); err == nil {
		maps.Copy(declared, read)
	}
	if ctx.Err() == nil {
		b.labels.mu.Lock()
		b.labels.declarations[service] = declaration{declared, time.Now()}
		b.labels.mu.Unlock()
	}
	return slices.DeleteFunc(suspects, func(label string) bool { return declared[label] })
}
