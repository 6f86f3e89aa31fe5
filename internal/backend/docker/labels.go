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
	// negativeCacheTTL is how long hpad remembers that an image is missing, or that the files lack a label.
	negativeCacheTTL = 30 * time.Second
)

// Labels classifies a container's labels by who set them. The engine merges the image's labels into the
// container's, but the author of an image must not control what hpad does.
type Labels struct {
	// Own has all the labels except the inherited and the unverified ones.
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
	// images is keyed by ID. An image's labels never change, so its entry never expires.
	images       map[string]imageInfo
	declarations map[deployedService]declaration
}

// imageInfo is what hpad needs to know of an image.
type imageInfo struct {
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

// classifyLabels finds out who set each label of a container.
func (b *Backend) classifyLabels(ctx context.Context, imageID string, all map[string]string) (Labels, error) {
	image, err := b.imageInfo(ctx, imageID)
	if err != nil {
		return Labels{}, err
	}
	sorted := Labels{Own: maps.Clone(all), Impostor: image.isImpostor(all)}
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
		// The labels that hpad sets begin with the image's ID, which the image itself cannot contain.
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

func (i imageInfo) has(label, value string) bool {
	inImage, present := i.labels[label]
	return present && inImage == value
}

// isImpostor reports whether all of a container's Compose labels come from its image, as when the image was committed from a
// Compose container. If Compose itself runs such an image, at least the label with the image's ID differs.
func (i imageInfo) isImpostor(labels map[string]string) bool {
	for label, value := range labels {
		if strings.HasPrefix(label, composePrefix) && !i.has(label, value) {
			return false
		}
	}
	return labels[OneOffLabel] != ""
}

func (b *Backend) imageInfo(ctx context.Context, id string) (imageInfo, error) {
	b.labels.mu.Lock()
	image, known := b.labels.images[id]
	b.labels.mu.Unlock()
	if known && (image.missingAt.IsZero() || time.Since(image.missingAt) < negativeCacheTTL) {
		return image, nil
	}

	image = imageInfo{}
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

// undeclared returns the suspect labels that the service's files do not declare. A label that they
// declared once stays trusted, since editing the files changes no container.
func (b *Backend) undeclared(ctx context.Context, imageID string, labels map[string]string, suspects []string) []string {
	service := deployedService{ServiceID{labels[ProjectLabel], labels[ServiceLabel]}, imageID, labels[ConfigHashLabel]}
	b.labels.mu.Lock()
	known := b.labels.declarations[service]
	b.labels.mu.Unlock()
	suspects = slices.DeleteFunc(suspects, func(label string) bool { return known.labels[label] })
	if len(suspects) == 0 || labels[OneOffLabel] == "" || time.Since(known.readAt) < negativeCacheTTL {
		return suspects
	}

	declared := map[string]bool{}
	maps.Copy(declared, known.labels)
	// Files that cannot be read declare no label.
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
