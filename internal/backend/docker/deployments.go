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

// DeployedLabel is on a clone, and has the Unix time at which Compose made the container that it descends from.
// A clone is newer than that deploy, and would otherwise make its files pass for the project's newest.
const DeployedLabel = "hpad.deployed"

// CloneLabel marks the containers that we made. Its value is the image's ID, which no image can carry as a label of its own.
const CloneLabel = "hpad.clone"

// deployment is the files that Compose made a container from, and when.
type deployment struct {
	files composefile.Location
	at    int64
}

func (b *Backend) deploymentOf(c container.Summary, own map[string]string) deployment {
	d := deployment{b.FilesOf(own), c.Created}
	if own[CloneLabel] != "" {
		d.at, _ = strconv.ParseInt(own[DeployedLabel], 10, 64) // 0 is older than any deploy
	}
	return d
}

// newestFiles returns the files that have taken the place of own. Compose leaves an unchanged service's containers as they are,
// so their labels go on naming the folder of an earlier release. A deploy from the same folder counts only if it adds files:
// one with other files, such as those of a tool, says nothing of this service.
func newestFiles(own deployment, all []deployment) composefile.Location {
	newest := own
	isGone := areGone(own.files)
	for _, d := range all {
		isElsewhere := d.files.WorkingDir != own.files.WorkingDir
		lacksOne := slices.ContainsFunc(own.files.Files, func(file string) bool { return !slices.Contains(d.files.Files, file) })
		isNewer := d.at > newest.at || (isGone && areGone(newest.files))
		if isNewer && (isGone || isElsewhere || !lacksOne) && !areGone(d.files) {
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
	own := deployment{files: b.FilesOf(labels)}
	if own.files.Host != "" || !areGone(own.files) {
		return own.files
	}
	// If the engine does not answer, the caller reports the files as gone, and asks again later.
	listed, _ := b.Client.ContainerList(ctx, container.ListOptions{All: true, Filters: labelFilter(labels[ProjectLabel], ServiceLabel)})
	var all []deployment
	for _, c := range listed {
		if sorted, err := b.sortLabels(ctx, c.ImageID, c.Labels); err == nil && !sorted.Impostor {
			all = append(all, b.deploymentOf(c, sorted.Own))
		}
	}
	return newestFiles(own, all)
}
