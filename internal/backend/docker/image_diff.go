package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
)

// MayLoseImage reports whether the container uses the containerd image store, where only a tag keeps an image.
func (c Container) MayLoseImage() bool {
	return !c.OnPodman() && (c.Driver == "overlayfs" || c.ImageManifestDescriptor != nil)
}

// Difference names a setting or a file in which an image differs from the image of c, and returns "" if there is none. The image
// of c may be gone, so it compares c itself with a container of the other image, which it never starts.
func (b *Backend) Difference(ctx context.Context, c Container, image string) (string, error) {
	// The name is always the same, so that the next comparison removes what a killed agent left.
	name := fmt.Sprintf("hpad.comparison.%.12s.%.12s", c.ID, strings.TrimPrefix(image, "sha256:"))
	remove := func() { _ = b.Client.ContainerRemove(ctx, name, container.RemoveOptions{RemoveVolumes: true}) }
	remove()
	defer remove()
	config := *c.Config
	config.Image = image
	config.Labels = nil
	if config.Entrypoint == nil {
		config.Entrypoint = []string{""}
	}
	if _, err := b.Client.ContainerCreate(ctx, &config, &container.HostConfig{NetworkMode: network.NetworkNone}, nil, nil, name); err != nil {
		return "", err
	}
	probe, err := b.Inspect(ctx, name)
	if err != nil {
		return "", err
	}
	if setting := settingThatDiffers(c.Config, probe.Config); setting != "" {
		return setting, nil
	}
	return b.fileThatDiffers(ctx, c, probe)
}

// settingThatDiffers names a setting that the image has added to the probe, which was created with all the settings of the original.
func settingThatDiffers(original, probe *container.Config) string {
	switch {
	case !slices.Equal(original.Env, probe.Env):
		return "ENV"
	case original.User != probe.User:
		return "USER"
	case original.WorkingDir != probe.WorkingDir:
		return "WORKDIR"
	case !slices.Equal(original.Cmd, probe.Cmd):
		return "CMD"
	case !maps.Equal(original.Volumes, probe.Volumes):
		return "VOLUME"
	case !maps.Equal(original.ExposedPorts, probe.ExposedPorts):
		return "EXPOSE"
	case original.StopSignal != probe.StopSignal:
		return "STOPSIGNAL"
	case !reflect.DeepEqual(original.Healthcheck, probe.Healthcheck):
		return "HEALTHCHECK"
	}
	return ""
}

func (b *Backend) fileThatDiffers(ctx context.Context, c, probe Container) (string, error) {
	image, err := b.Client.ImageInspect(ctx, probe.Image)
	if err != nil {
		return "", err
	}
	probed, err := b.filesOf(ctx, probe.ID)
	if err != nil {
		return "", err
	}
	// The container goes on writing, so a file that it makes or removes meanwhile is in only one of these lists.
	before, err := b.Client.ContainerDiff(ctx, c.ID)
	if err != nil {
		return "", err
	}
	files, err := b.filesOf(ctx, c.ID)
	if err != nil {
		return "", err
	}
	after, err := b.Client.ContainerDiff(ctx, c.ID)
	if err != nil {
		return "", err
	}
	return snapshot{files, append(before, after...), c.CreatedAt()}.firstDifference(probed, engineTime(image.Created)), nil
}

// file is one entry of a container's file system.
type file struct {
	isFolder bool
	modified time.Time
	// digest covers the file's content and metadata, but not its times.
	digest [sha256.Size]byte
}

// snapshot is the files of a container by their paths, and which of them it has changed.
type snapshot struct {
	files   map[string]file
	changes []container.FilesystemChange
	created time.Time
}

// firstDifference names a file in which an image differs from the container's original image.
func (s snapshot) firstDifference(image map[string]file, built time.Time) string {
	changed := map[string]container.ChangeType{}
	for _, change := range s.changes {
		changed[change.Path] = change.Kind
	}
	either := maps.Clone(s.files)
	maps.Copy(either, image)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		own, inContainer := s.files[name]
		other, inImage := image[name]
		kind, isChanged := changed[name]
		// The engine lists a removed folder, and not what was in it.
		if !inContainer && changed[path.Dir(name)] == container.ChangeDelete {
			changed[name] = container.ChangeDelete
			kind = container.ChangeDelete
			isChanged = true
		}
		switch {
		case own.digest == other.digest:
		// The container made this file. A file that came and went while it was read is not among its changes.
		case !inImage && (kind == container.ChangeAdd || (!isChanged && own.modified.After(s.created.Add(-time.Second)))):
		case !isChanged, !inImage, kind == container.ChangeAdd:
			return "the file " + name
		// A file that the container has overwritten cannot be compared. It counts as equal only if the
		// image is older than the container, as a build from the cache is.
		case !own.isFolder && built.After(s.created):
			return "the file " + name + ", which the container has changed"
		}
	}
	return ""
}

// filesOf reads a container's files, without its mounts, by their paths.
func (b *Backend) filesOf(ctx context.Context, id string) (map[string]file, error) {
	archive, err := b.Client.ContainerExport(ctx, id)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	files := map[string]file{}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		digest := sha256.New()
		fmt.Fprintln(digest, header.Typeflag, header.Mode, header.Uid, header.Gid, header.Linkname, header.PAXRecords["SCHILY.xattr.security.capability"])
		if _, err := io.Copy(digest, entries); err != nil {
			return nil, err
		}
		files[path.Join("/", header.Name)] = file{header.Typeflag == tar.TypeDir, header.ModTime, [sha256.Size]byte(digest.Sum(nil))}
	}
}
