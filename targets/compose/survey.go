package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/policy/composefile"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// surveyTimeout bounds the list of the engine's services, and the inspection of each.
const surveyTimeout = 10 * time.Second

// survey is one look at a project, for `hpad init`.
type survey struct {
	// engine is nil if none answered.
	engine *backend.Backend
	// deployed are the project's services that have containers.
	deployed []backend.Service
	files    composefile.Location
	project  *composefile.Project
	// omitted has the services with an x-hpa in an override file that the project was started without.
	omitted map[string]tree.Pos
	notes   []string
}

// Defines implements [driver.Surveyor].
func (*composeDriver) Defines(file tree.File) bool { return manifest.IsCompose(file) }

// Survey implements [driver.Surveyor]. The files are one project, and each overrides the one before it.
func (d *composeDriver) Survey(ctx context.Context, named []tree.File) ([]driver.Survey, error) {
	v := survey{files: composefile.Locate()}
	if len(named) > 0 {
		v.files = composefile.LocationOf(namesOf(named))
	}
	others := namesOf(otherComposeFiles(v.files))
	if len(v.files.Files) == 0 && len(others) == 0 {
		return nil, nil
	}

	services, err := v.listServices(ctx, d.docker)
	if err != nil {
		v.notes = append(v.notes, fmt.Sprintf("going by the files alone: %v", err))
	}
	if err := v.findProject(ctx, services, len(named) > 0); err != nil {
		return nil, err
	}
	if v.project == nil {
		advice := fmt.Sprintf("Compose takes these only when told to: name them in the same order, as in `hpad init %s`", others[0])
		return []driver.Survey{{Title: "Compose files " + strings.Join(others, " and "), Notes: []string{advice}}}, nil
	}
	candidates, err := v.candidates(ctx)
	if err != nil {
		return nil, err
	}
	title := fmt.Sprintf("Compose project %s, in %s", v.project.Name, strings.Join(v.files.Files, " and "))
	return []driver.Survey{{Title: title, IsDeployed: len(v.deployed) > 0, Notes: v.notes, Candidates: candidates}}, nil
}

func (v *survey) listServices(ctx context.Context, docker *backend.Connection) ([]backend.Service, error) {
	engine, err := docker.Engine()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	services, _, err := engine.Services(ctx, manifest.SpecLabel)
	if err == nil {
		v.engine = engine
	}
	return services, err
}

// findProject reads the project under the name, and with the files, that it was started with. It finds none if there are no files.
func (v *survey) findProject(ctx context.Context, services []backend.Service, filesAreNamed bool) error {
	// The files at hand may fail only for lack of a variable that the deploy had, so their error waits.
	localErr := v.read(ctx, v.files)
	name, err := v.chooseName(services)
	if err != nil {
		return err
	}
	v.deployed = slices.DeleteFunc(services, func(s backend.Service) bool { return s.ID.Project != name })
	if len(v.deployed) == 0 {
		if v.engine != nil {
			v.notes = append(v.notes, "going by the files alone, since the project has no container")
		}
		return localErr
	}

	// Of services that were deployed with different files, the one with the most has seen every override.
	started := slices.MaxFunc(v.deployed, func(a, b backend.Service) int { return len(a.Files.Files) - len(b.Files.Files) }).Files
	if err := v.checkFolder(started); err != nil {
		return err
	}
	// For an engine on another machine the agent reads no files, but these were at hand for whoever deployed from here.
	started.Host = ""
	if !filesAreNamed && v.read(ctx, relativeToHere(started)) == nil {
		v.omitted = manifest.OmittedPolicies(v.files)
		return nil
	}
	v.files.Project = name
	return v.read(ctx, v.files)
}

// checkFolder refuses a project that only shares its name with the one at hand, as the projects of two folders called app do.
func (v *survey) checkFolder(started composefile.Location) error {
	if slices.ContainsFunc(v.deployed, func(s backend.Service) bool { return s.Files.IsIn(v.files.WorkingDir) }) {
		return nil
	}
	if _, err := os.Stat(started.WorkingDir); err == nil && composefile.ProjectOfShell() == "" {
		return fmt.Errorf("the project %s was started from %s: run `hpad init` there or, if this is the same project, run `COMPOSE_PROJECT_NAME=%[1]s hpad init`",
			started.Project, started.WorkingDir)
	}
	v.notes = append(v.notes, "the project was started from "+started.WorkingDir)
	return nil
}

// chooseName prefers the name that Compose would use here, and otherwise takes the one that -p gave the project.
func (v *survey) chooseName(services []backend.Service) (string, error) {
	own := composefile.ProjectOfShell()
	isForced := own != ""
	if v.project != nil {
		own = v.project.Name
	}
	var startedHere []string
	for _, service := range services {
		if service.Files.IsIn(v.files.WorkingDir) && !slices.Contains(startedHere, service.ID.Project) {
			startedHere = append(startedHere, service.ID.Project)
		}
	}
	switch {
	case isForced, len(startedHere) == 0, slices.Contains(startedHere, own):
		return own, nil
	case len(startedHere) == 1:
		return startedHere[0], nil
	}
	return "", fmt.Errorf("the projects %s were all started from this folder: choose one, as in `COMPOSE_PROJECT_NAME=%s hpad init`",
		strings.Join(startedHere, ", "), startedHere[0])
}

// read makes the files at a location the survey's project, unless they have a mistake.
func (v *survey) read(ctx context.Context, at composefile.Location) error {
	if len(at.Files) == 0 {
		return nil
	}
	files, err := composefile.ReadFiles(at)
	if err != nil {
		return err
	}
	project, err := composefile.Merge(ctx, at, files, func(service string) (composefile.Container, error) { return v.containerOf(ctx, service) })
	if _, hasPlace := errors.AsType[composefile.FileError](err); hasPlace {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(at.Files, ", "), err)
	}
	if len(project.Services()) == 0 {
		return fmt.Errorf("%s: defines no service", strings.Join(at.Files, ", "))
	}
	v.files = at
	v.project = project
	return nil
}

// containerOf shows the variables that a service was deployed with.
func (v *survey) containerOf(ctx context.Context, service string) (composefile.Container, error) {
	i := slices.IndexFunc(v.deployed, func(s backend.Service) bool { return s.ID.Service == service })
	if i < 0 {
		return composefile.Container{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	found, err := v.engine.Inspect(ctx, v.deployed[i].ContainerID)
	if err != nil {
		return composefile.Container{}, err
	}
	return composefile.Container{Env: found.Config.Env, Labels: v.deployed[i].Labels.Own}, nil
}

// relativeToHere shortens the paths that lie below the working directory, since the report names them on every line.
func relativeToHere(at composefile.Location) composefile.Location {
	here, _ := os.Getwd() // Without it, the paths stay as they are.
	shorten := func(path string) string {
		if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
		return path
	}
	at.WorkingDir = shorten(at.WorkingDir)
	at.Files = slices.Clone(at.Files)
	for i, file := range at.Files {
		at.Files[i] = shorten(file)
	}
	return at
}

func (v *survey) candidates(ctx context.Context) ([]driver.Candidate, error) {
	inspected := map[string]*service{}
	projectRuns := false
	for _, deployed := range v.deployed {
		s, err := v.inspect(ctx, deployed.ID)
		if err != nil {
			return nil, err
		}
		inspected[s.name] = s
		projectRuns = projectRuns || s.count() > 0
		if !slices.Contains(v.project.Services(), s.name) {
			v.notes = append(v.notes, fmt.Sprintf("leaving out %s, which has containers but is not in these files", s.name))
		}
	}

	var candidates []driver.Candidate
	for _, name := range v.project.Services() {
		r := review{project: v.project, outline: v.project.Outline(name), deployed: inspected[name], projectRuns: projectRuns, omitted: v.omitted}
		r.planned = v.plan(ctx, name, r.outline)
		r.service = cmp.Or(r.deployed, r.planned)
		candidates = append(candidates, r.candidate())
	}
	return candidates, nil
}

// inspect sees a service as the agent will.
func (v *survey) inspect(ctx context.Context, id backend.ServiceID) (*service, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	t := target{engine: v.engine, id: id}
	s, err := t.inspectService(ctx)
	if err != nil {
		return nil, err
	}
	// The agent needs these only for an image that has a VOLUME.
	s.sharedMounts = t.sharedMounts(ctx, s)
	return s, nil
}
