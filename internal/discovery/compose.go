package discovery

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hpad/internal/backend/docker"
	"hpad/internal/composefile"
	"hpad/internal/manifest"
	"hpad/internal/tree"
	"hpad/internal/workload"
)

const (
	// A project is read again when one of its own files changes, and this often for those that they include.
	rereadAfter = 30 * time.Second
)

type composeFeed struct {
	engine   *docker.Backend
	projects []string
	// read has each project's files, by their location.
	read map[string]*projectFiles
}

// projectFiles is the x-hpa of each service. After an error it is as it was last read.
type projectFiles struct {
	specs map[string]composefile.Part[string]
	err   error
	stamp string
	at    time.Time
}

// Compose finds the policies of the services in the projects, or in all if none is named.
// An x-hpa never reaches the containers, so the files that their labels name are followed.
func Compose(engine *docker.Backend, projects []string) workload.Feed {
	return &composeFeed{engine: engine, projects: projects}
}

func (*composeFeed) Name() string { return "Docker" }

func (f *composeFeed) Run(ctx context.Context, publish func(workload.Listing)) {
	repeat(ctx, dockerPause, f.look, publish)
}

func (f *composeFeed) look(ctx context.Context) workload.Listing {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	services, strays, err := f.engine.Services(ctx, manifest.SpecLabel)
	if err != nil {
		return workload.Listing{Err: err}
	}
	var listing workload.Listing
	for _, name := range strays {
		if len(f.projects) == 0 {
			listing.Notes = append(listing.Notes, fmt.Sprintf("container %s has the label %s, but is no part of a Compose service", name, manifest.SpecLabel))
		}
	}
	last := f.read
	f.read = map[string]*projectFiles{}
	for _, service := range services {
		if len(f.projects) == 0 || slices.Contains(f.projects, service.ID.Project) {
			f.lookAt(ctx, service, last, &listing)
		}
	}
	return listing
}

func (f *composeFeed) lookAt(ctx context.Context, service docker.Service, last map[string]*projectFiles, listing *workload.Listing) {
	project, name := service.ID.Project, service.ID.Service
	id := workload.ID{Kind: manifest.ComposeService, Name: service.ID.String()}
	carrier := manifest.Carrier{Kind: id.Kind, Namespace: project, Parent: project, Child: name}
	if text, ok := service.Labels[manifest.SpecLabel]; ok {
		add(listing, id, manifest.ReadSpecText(tree.NewScalar(tree.Pos{File: "service " + id.Name}, text), manifest.SpecLabel, carrier))
		return
	}

	at := docker.FilesOf(service.Labels)
	key := fmt.Sprint(at)
	if f.read[key] == nil {
		f.read[key] = reread(ctx, at, last[key])
		if err := f.read[key].err; err != nil && len(f.read[key].specs) == 0 {
			listing.Notes = append(listing.Notes, fmt.Sprintf("any %s in project %s is not seen: %v", manifest.ComposeKey, project, err))
		}
	}
	switch spec, ok := f.read[key].specs[name]; {
	case !ok:
	case f.read[key].err != nil || spec.Err != nil:
		listing.Entries = append(listing.Entries, entry(id, nil, cmp.Or(f.read[key].err, spec.Err)))
	default:
		text := tree.NewScalar(tree.Pos{File: strings.Join(at.Files, ", ")}, spec.Value)
		add(listing, id, manifest.ReadSpecText(text, "services."+name+"."+manifest.ComposeKey, carrier))
	}
}

// reread returns last, which may be nil, unless the files have changed.
func reread(ctx context.Context, at composefile.Location, last *projectFiles) *projectFiles {
	var stamp strings.Builder
	for _, file := range slices.Concat(at.Files, at.EnvFiles, []string{filepath.Join(at.WorkingDir, ".env")}) {
		if info, err := os.Stat(file); err == nil {
			fmt.Fprintln(&stamp, file, info.Size(), info.ModTime(), info.Mode())
		}
	}
	if last != nil && last.stamp == stamp.String() && time.Since(last.at) < rereadAfter {
		return last
	}
	files := &projectFiles{stamp: stamp.String(), at: time.Now()}
	if files.specs, files.err = composefile.Extension(ctx, at, manifest.ComposeKey, manifest.IsLikeComposeKey); files.err != nil && last != nil {
		files.specs = last.specs
	}
	return files
}
