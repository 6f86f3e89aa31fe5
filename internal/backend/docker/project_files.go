package docker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/container"

	"hpad/internal/policy/composefile"
)

// DeployedLabel is on a clone, and holds the Unix time at which Compose created the container that the clone descends from.
// Without it, the clone's own creation time would make its files look like the project's newest.
const DeployedLabel = "hpad.deployed"

// CloneLabel marks the containers that hpad created. Its value is the image's ID, which an image cannot carry as its own label.
const CloneLabel = "hpad.clone"

// deploySource says which files Compose created a container from, and when.
type deploySource struct {
	files composefile.Location
	at    int64
}

func (b *Backend) deploySourceOf(c container.Summary, own map[string]string) deploySource {
	d := deploySource{b.FilesOf(own), c.Created}
	if own[CloneLabel] != "" {
		d.at, _ = strconv.ParseInt(own[DeployedLabel], 10, 64) // 0 is older than any deploy
	}
	return d
}

// newestFiles returns the files that have superseded own. Compose does not recreate an unchanged service,
// so the labels of its containers still name the folder of an earlier release.
// A deploy from the same folder counts only if it includes all of own's files. A deploy of
// other files, such as a tool's, says nothing about this service.
func newestFiles(own deploySource, all []deploySource) composefile.Location {
	newest := own
	isGone := areGone(own.files)
	for _, d := range all {
		isRemote := d.files.WorkingDir != own.files.WorkingDir
		lacksOne := slices.ContainsFunc(own.files.Files, func(file string) bool { return !slices.Contains(d.files.Files, file) })
		isNewer := d.at > newest.at || (isGone && areGone(newest.files))
		if isNewer && (isGone || isRemote || !lacksOne) && !areGone(d.files) {
			newest = d
		}
	}
	return newest.files
}

func areGone(at composefile.Location) bool {
	return len(at.Files) == 0 || slices.ContainsFunc(at.Files, func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, fs.ErrNotExist)
	})
}

// FilesFor returns the files that a container with these labels was made from, or the project's newest if those are gone.
func (b *Backend) FilesFor(ctx context.Context, labels map[string]string) composefile.Location {
	own := deploySource{files: b.FilesOf(labels)}
	if own.files.Host != "" || !areGone(own.files) {
		return own.files
	}
	// If the engine does not answer, the caller reports the files as gone, and asks again later.
	listed, _ := b.Client.ContainerList(ctx, container.ListOptions{All: true, Filters: labelFilter(labels[ProjectLabel], ServiceLabel)})
	var all []deploySource
	for _, c := range listed {
		if sorted, err := b.classifyLabels(ctx, c.ImageID, c.Labels); err == nil && !sorted.Impostor {
			all = append(all, b.deploySourceOf(c, sorted.Own))
		}
	}
	return newestFiles(own, all)
}
