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
	reminder
	engine    *docker.Backend
	projects  []string
	hasPolicy func(workload.ID) bool
	// read has each project's files, by their location.
	read map[string]*projectFiles
	// keyed has the services that had an x-hpa when their files were last read, wherever those were.
	keyed map[docker.ServiceID]bool
}

// projectFiles is the x-hpa of each service.
type projectFiles struct {
	specs map[string]composefile.Part[string]
	err   error
	stamp string
	at    time.Time
}

// Compose finds the policies of the services in the projects, or in all if none is named.
// An x-hpa never reaches the containers, so the files that their labels name are followed.
// HasPolicy reports whether the agent has a policy for a service from elsewhere, so that none is missing.
func Compose(engine *docker.Backend, projects []string, hasPolicy func(workload.ID) bool) workload.Feed {
	return &composeFeed{
		reminder: reminder{kind: manifest.ComposeService},
		engine:   engine, projects: projects, hasPolicy: hasPolicy,
		keyed: map[docker.ServiceID]bool{},
	}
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
	for _, stray := range strays {
		if note := strayNote(stray); note != "" && f.covers(stray.Labels.Own[docker.ProjectLabel]) {
			listing.Notes = append(listing.Notes, note)
		}
	}
	last := f.read
	f.read = map[string]*projectFiles{}
	for _, service := range services {
		if f.covers(service.ID.Project) {
			listing.Notes = append(listing.Notes, labelNotes(service)...)
			f.lookAt(ctx, service, last, &listing)
		}
	}
	listing.Notes = slices.Compact(listing.Notes)
	return listing
}

func (f *composeFeed) covers(project string) bool {
	return len(f.projects) == 0 || slices.Contains(f.projects, project)
}

func (f *composeFeed) lookAt(ctx context.Context, service docker.Service, last map[string]*projectFiles, listing *workload.Listing) {
	project, name := service.ID.Project, service.ID.Service
	id := workload.ID{Kind: manifest.ComposeService, Name: service.ID.String()}
	isThis := func(target string) bool { return target == id.Name }
	carrier := manifest.Carrier{Kind: id.Kind, Namespace: project, Parent: project, Child: name}
	if text, ok := service.Labels.Own[manifest.SpecLabel]; ok {
		f.forget(isThis)
		delete(f.keyed, service.ID)
		add(listing, id, manifest.ReadSpecText(tree.NewScalar(tree.Pos{File: "service " + id.Name}, text), manifest.SpecLabel, carrier))
		return
	}

	at := docker.FilesOf(service.Labels.Own)
	key := fmt.Sprint(at)
	if f.read[key] == nil {
		f.read[key] = reread(ctx, at, last[key])
	}
	files := f.read[key]
	spec, hasKey := files.specs[name]
	if files.err == nil {
		f.forget(isThis)
		f.keyed[service.ID] = hasKey
	}
	switch {
	case hasKey && spec.Err == nil:
		text := tree.NewScalar(tree.Pos{File: strings.Join(at.Files, ", ")}, spec.Value)
		add(listing, id, manifest.ReadSpecText(text, "services."+name+"."+manifest.ComposeKey, carrier))
	// An entry with an error keeps the last good policy running.
	case f.keyed[service.ID]:
		listing.Entries = append(listing.Entries, entry(id, nil, cmp.Or(files.err, spec.Err)))
	case files.err == nil:
	case slices.Contains(service.Labels.Unverified, manifest.SpecLabel):
		listing.Entries = append(listing.Entries, entry(id, nil, fmt.Errorf(
			"the label %s may come from the image, which cannot be inspected, and the project's files cannot be read (%w)", manifest.SpecLabel, files.err)))
	case f.remembers(isThis) && !f.hasPolicy(id):
		listing.Hidden = cmp.Or(listing.Hidden, fmt.Errorf("service %s had a policy, and its files cannot be read: %w", id.Name, files.err))
	default:
		listing.Notes = append(listing.Notes, fmt.Sprintf("any %s in project %s is not seen: %v", manifest.ComposeKey, project, files.err))
	}
}

// strayNote is empty for a container whose owner asked nothing of hpad, and that passes for nothing else.
func strayNote(stray docker.Stray) string {
	if stray.Labels.Impostor {
		return fmt.Sprintf("container %s is ignored: only the labels of its image make it a part of a Compose project", stray.Name)
	}
	if _, isOwn := stray.Labels.Own[manifest.SpecLabel]; isOwn {
		return fmt.Sprintf("container %s has the label %s, but is no part of a Compose service", stray.Name, manifest.SpecLabel)
	}
	return ""
}

// labelNotes name the labels of a service that count for nothing, since its owner may not have set them.
func labelNotes(service docker.Service) (notes []string) {
	const advice = "a label counts if it is under the service's labels, in a Compose file that hpad can read"
	if labels := service.Labels.Inherited; len(labels) > 0 {
		notes = append(notes, fmt.Sprintf("service %s has %.200s from its image, which is ignored: %s", service.ID, strings.Join(labels, ", "), advice))
	}
	if labels := service.Labels.Unverified; len(labels) > 0 {
		notes = append(notes, fmt.Sprintf("service %s may have %.200s from its image, which cannot be inspected, so that is ignored: %s", service.ID, strings.Join(labels, ", "), advice))
	}
	return notes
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
	files.specs, files.err = composefile.Extension(ctx, at, manifest.ComposeKey, manifest.IsLikeComposeKey)
	return files
}
