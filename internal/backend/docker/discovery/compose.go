package discovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/tree"
)

type composeFeed struct {
	reminder
	engine   *docker.Backend
	projects []string
	// folder, if set, limits the feed to the projects that were started from it. Each is added to projects when it is first seen.
	folder    string
	hasPolicy func(state.Target) bool
	// read has each project's files by their location, and last has the same from the previous poll.
	read, last map[string]*projectFiles
	// hadFilePolicy marks the services that had a policy in their files when hpad last read them, at any location.
	hadFilePolicy map[docker.ServiceID]bool
}

// Compose finds the policies of the services in the projects, or in all if none is named.
// An x-hpa never reaches the containers, so the files that their labels name are followed.
// HasPolicy reports whether the agent has a policy for a service from elsewhere, so that none is missing.
func Compose(engine *docker.Backend, projects []string, hasPolicy func(state.Target) bool) driver.Feed {
	return newComposeFeed(engine, projects, hasPolicy)
}

// ComposeInFolder is like [Compose], for the projects that were started from a folder, under whichever name.
func ComposeInFolder(engine *docker.Backend, folder string, hasPolicy func(state.Target) bool) driver.Feed {
	f := newComposeFeed(engine, nil, hasPolicy)
	f.folder = folder
	return f
}

func newComposeFeed(engine *docker.Backend, projects []string, hasPolicy func(state.Target) bool) *composeFeed {
	return &composeFeed{
		reminder: reminder{kind: manifest.ComposeService},
		engine:   engine, projects: projects, hasPolicy: hasPolicy,
		hadFilePolicy: map[docker.ServiceID]bool{},
	}
}

func (*composeFeed) Name() string { return "Docker" }

func (f *composeFeed) Run(ctx context.Context, publish func(driver.Listing)) {
	driver.Poll(ctx, pollInterval, f.list, publish)
}

func (f *composeFeed) list(ctx context.Context) driver.Listing {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	services, strays, err := f.engine.Services(ctx, manifest.SpecLabel)
	if err != nil {
		return driver.Listing{Err: err}
	}
	sleepers, err := f.engine.Sleepers(ctx)
	if err != nil {
		return driver.Listing{Err: err}
	}
	var listing driver.Listing
	if f.folder != "" {
		f.addProjectsOfFolder(slices.Concat(services, sleepers), &listing)
	}
	for _, stray := range strays {
		if note := strayNote(stray); note != "" && f.covers(stray.Labels.Own[docker.ProjectLabel]) {
			listing.Notes = append(listing.Notes, note)
		}
	}
	f.last = f.read
	f.read = map[string]*projectFiles{}
	byProject := map[string][]docker.Service{}
	for _, service := range services {
		if f.covers(service.ID.Project) {
			byProject[service.ID.Project] = append(byProject[service.ID.Project], service)
		}
	}
	f.addSleepers(ctx, sleepers, byProject)
	for _, name := range slices.Sorted(maps.Keys(byProject)) {
		project := byProject[name]
		for _, service := range project {
			listing.Notes = append(listing.Notes, labelNotes(service)...)
			f.addService(ctx, service, project, &listing)
		}
		f.addAbsentServices(ctx, project, &listing)
	}
	listing.Notes = slices.Compact(listing.Notes)
	return listing
}

// addSleepers lists a service from its saved template, unless the project has containers that lead to readable files, which are newer.
func (f *composeFeed) addSleepers(ctx context.Context, sleepers []docker.Service, byProject map[string][]docker.Service) {
	withContainers := maps.Clone(byProject)
	for _, sleeper := range sleepers {
		present := withContainers[sleeper.ID.Project]
		isKnown := slices.ContainsFunc(present, func(s docker.Service) bool { return s.ID == sleeper.ID || f.filesAt(ctx, s.Files, present).err == nil })
		if !isKnown && f.covers(sleeper.ID.Project) {
			byProject[sleeper.ID.Project] = append(byProject[sleeper.ID.Project], sleeper)
		}
	}
}

// addProjectsOfFolder forgets no project, so that a later deploy from another folder does not end its policies.
func (f *composeFeed) addProjectsOfFolder(services []docker.Service, listing *driver.Listing) {
	for _, service := range services {
		if !f.covers(service.ID.Project) && f.engine.FilesOf(service.Labels.Own).IsIn(f.folder) {
			f.projects = append(f.projects, service.ID.Project)
		}
	}
	if len(f.projects) == 0 {
		listing.Notes = append(listing.Notes, fmt.Sprintf("no project has been started from %s: its policies apply after `docker compose up -d`", f.folder))
	}
}

func (f *composeFeed) covers(project string) bool {
	return (len(f.projects) == 0 && f.folder == "") || slices.Contains(f.projects, project)
}

func idOf(service docker.ServiceID) state.Target {
	return state.Target{Kind: manifest.ComposeService, Name: service.String()}
}

// addService lists the policy of a service that has containers. Siblings are all such services of its project.
func (f *composeFeed) addService(ctx context.Context, service docker.Service, siblings []docker.Service, listing *driver.Listing) {
	project := service.ID.Project
	name := service.ID.Service
	id := idOf(service.ID)
	isThis := func(target string) bool { return target == id.Name }
	if text, ok := service.Labels.Own[manifest.SpecLabel]; ok {
		f.forget(isThis)
		delete(f.hadFilePolicy, service.ID)
		carrier := manifest.Carrier{Kind: id.Kind, Namespace: project, Parent: project, Child: name}
		listing.Add(id, manifest.ReadSpecText(tree.NewScalar(tree.Pos{File: "service " + id.Name}, text), manifest.SpecLabel, carrier))
		return
	}

	files := f.filesAt(ctx, service.Files, siblings)
	// If the newest files lack the service, it remains from an earlier deploy, and its own files apply.
	if _, isDefined := files.services[name]; !isDefined && files.err == nil {
		files = f.filesAt(ctx, f.engine.FilesOf(service.Labels.Own), siblings)
	}
	if place, isOmitted := files.omitted[name]; isOmitted {
		listing.Notes = append(listing.Notes, fmt.Sprintf("%s: service %s: %s", place.FileLine(), id.Name, manifest.OmittedPolicyAdvice(name)))
	}
	// A label in the files applies once a container has it.
	declared := files.services[name]
	hasFilePolicy := declared.hasPolicy() && !declared.isLabel
	if files.err == nil {
		f.forget(isThis)
		f.hadFilePolicy[service.ID] = hasFilePolicy
	}
	switch {
	case hasFilePolicy:
		listing.Add(id, declared.policy)
	// An entry with an error keeps the last good policy running.
	case f.hadFilePolicy[service.ID], slices.Contains(files.carriers, name):
		listing.Entries = append(listing.Entries, driver.EmbeddedEntry(id, nil, files.err))
	case files.err == nil:
	case slices.Contains(service.Labels.Unverified, manifest.SpecLabel):
		listing.Entries = append(listing.Entries, driver.EmbeddedEntry(id, nil, fmt.Errorf(
			"the label %s may come from the image, which cannot be inspected, and the project's files cannot be read (%w)", manifest.SpecLabel, files.err)))
	case f.remembers(isThis) && !f.hasPolicy(id):
		listing.Hidden = cmp.Or(listing.Hidden, fmt.Errorf("service %s had a policy, and its files cannot be read: %w", id.Name, files.err))
	default:
		listing.Notes = append(listing.Notes, fmt.Sprintf("any %s in project %s is not seen: %v", manifest.ComposeKey, project, files.err))
	}
}

// addAbsentServices lists the policies of a project's services that have no container, from the files of those that have one.
func (f *composeFeed) addAbsentServices(ctx context.Context, present []docker.Service, listing *driver.Listing) {
	project := present[0].ID.Project
	listed := map[string]bool{}
	for _, service := range present {
		listed[service.ID.Service] = true
	}
	var unreadable error
	for _, service := range present {
		files := f.filesAt(ctx, service.Files, present)
		unreadable = cmp.Or(unreadable, files.err)
		for _, name := range slices.Sorted(maps.Keys(files.services)) {
			id := docker.ServiceID{Project: project, Service: name}
			if !listed[name] && f.expects(id, files, present) {
				listed[name] = true
				f.hadFilePolicy[id] = files.services[name].hasPolicy()
				listing.Add(idOf(id), files.services[name].policy)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(f.hadFilePolicy), func(a, b docker.ServiceID) int { return cmp.Compare(a.Service, b.Service) }) {
		if unreadable != nil && id.Project == project && f.hadFilePolicy[id] && !listed[id.Service] {
			listing.Entries = append(listing.Entries, driver.EmbeddedEntry(idOf(id), nil, unreadable))
		}
	}
}

// expects is false for a service of a profile that is not running, unless it has had a policy running.
func (f *composeFeed) expects(id docker.ServiceID, files *projectFiles, present []docker.Service) bool {
	profiles := files.services[id.Service].profiles
	isRunning := func(profile string) bool {
		return slices.ContainsFunc(present, func(s docker.Service) bool {
			return slices.Equal(files.services[s.ID.Service].profiles, []string{profile})
		})
	}
	isThis := func(target string) bool { return target == id.String() }
	return len(profiles) == 0 || slices.ContainsFunc(profiles, isRunning) || f.hadFilePolicy[id] || f.hasPolicy(idOf(id)) || f.remembers(isThis)
}

// strayNote explains why a container is ignored. It is empty unless the container has a policy label or looks like a part of a project.
func strayNote(stray docker.Stray) string {
	if stray.Labels.Impostor {
		return fmt.Sprintf("container %s is ignored: only the labels of its image make it a part of a Compose project", stray.Name)
	}
	if _, isOwn := stray.Labels.Own[manifest.SpecLabel]; isOwn {
		return fmt.Sprintf("container %s has the label %s, but is no part of a Compose service", stray.Name, manifest.SpecLabel)
	}
	return ""
}

// labelNotes names the labels of a service that hpad ignores, since they may come from its image.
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
