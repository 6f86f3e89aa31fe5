// Package composefile reads, from a project's files, the parts of a service that its containers do not show.
//
// Compose's own loader merges the files. The shell that started the project is gone, and its variables with it.
// So the loader interpolates only the paths that lead to other files. Each part that hpad needs is interpolated
// afterwards, on its own, and a variable that is unknown spoils no other part.
package composefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"hpad/internal/tree"
)

// The loader would print warnings to the agent's log, in a format of its own.
func init() { logrus.SetOutput(io.Discard) }

// Location is where a project's files are, as Compose labels its containers.
type Location struct {
	// Host is set if the paths may belong to another machine. A local file with the same path could then be unrelated.
	Host string
	// Project is empty for a project that is to be named as Compose would name it.
	Project    string
	WorkingDir string
	Files      []string
	EnvFiles   []string
}

// Container is what one of a service's containers shows of the variables that it was deployed with.
type Container struct {
	Env    []string
	Labels map[string]string
}

// Containers returns one container of a service, or the zero value if it has none.
type Containers func(service string) (Container, error)

// model is a Compose project, or a part of one, before interpolation.
type model = map[string]any

// Project is the merged files of a project.
type Project struct {
	Name string

	dir        string
	files      []tree.File
	model      model
	variables  Variables
	containers Containers
	// paths maps each path of an include or an extends, as it is written, to its interpolated form.
	paths map[string]Expansion
	// referenced caches the files that those paths lead to.
	referenced map[string]tree.File
	// defined caches the definitions of each service.
	defined map[string][]definition
}

// ReadFiles parses the files at a location.
func ReadFiles(at Location) ([]tree.File, error) {
	if len(at.Files) == 0 || slices.Contains(at.Files, tree.Stdin) {
		return nil, fmt.Errorf("project %q was not started from files", at.Project)
	}
	if at.Host != "" {
		return nil, fmt.Errorf("hpad reads no files for an engine on another machine, as %s is", at.Host)
	}
	var files []tree.File
	for _, name := range at.Files {
		// A path such as /dev/stdin meant the input of Compose, and here it would mean that of hpad.
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", name)
		}
		file := tree.ReadFile(name)
		if err := file.Problems.Err(); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func open(ctx context.Context, at Location, containers Containers) (*Project, error) {
	files, err := ReadFiles(at)
	if err != nil {
		return nil, err
	}
	return Merge(ctx, at, files, containers)
}

// Merge makes a project of the files of a location. Containers is nil for a project that has none.
func Merge(ctx context.Context, at Location, files []tree.File, containers Containers) (*Project, error) {
	variables, err := variablesAt(at)
	if err != nil {
		return nil, err
	}
	p := &Project{dir: at.WorkingDir, files: files, variables: variables, containers: containers, referenced: map[string]tree.File{}, defined: map[string][]definition{}}
	if err := p.checkLimits(variables, false); err != nil {
		return nil, err
	}
	p.Name = cmp.Or(at.Project, p.defaultName())
	p.variables.values[projectNameVariable] = p.Name

	// The containers may show a variable that a path needs, and the files by themselves say where to look for it.
	if err := p.load(ctx, p.variables, false); err != nil {
		return nil, err
	}
	forPaths := p.variables
	if p.hasVariableInPath() {
		for _, service := range p.Services() {
			if forPaths, err = p.withContainerVariables(forPaths, service); err != nil {
				return nil, err
			}
		}
	}
	if err := p.checkLimits(forPaths, true); err != nil {
		return nil, err
	}
	if err := p.load(ctx, forPaths, true); err != nil {
		return nil, err
	}
	return p, nil
}

// load merges the files. If follow is set, it also merges the files that they include and extend.
func (p *Project) load(ctx context.Context, variables Variables, follow bool) (err error) {
	// The loader trusts its schema, which we cannot apply before interpolation, and panics on some files that break it.
	defer func() {
		if recover() != nil {
			err = errors.New("a setting has the wrong type: `docker compose config` shows the mistake")
		}
	}()
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return err
	}
	details := types.ConfigDetails{WorkingDir: dir, Environment: maps.Clone(variables.values)}
	for _, file := range p.files {
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: file.Name, Content: file.Text})
	}
	paths := pathInterpolator{variables: variables, expanded: map[string]Expansion{}}
	p.model, err = loader.LoadModelWithContext(ctx, details, func(o *loader.Options) {
		o.SetProjectName(loader.NormalizeProjectName(p.Name), true)
		o.Interpolate = paths.options()
		o.SkipValidation = true
		o.SkipNormalization = true
		o.SkipDefaultValues = true
		o.ResolvePaths = false
		o.SkipInclude = !follow
		o.SkipExtends = !follow
	})
	p.paths = paths.expanded
	if follow && paths.err != nil {
		return paths.err
	}
	return withoutContent(err)
}

// defaultName is what Compose would call the project.
func (p *Project) defaultName() string {
	var written Expansion
	for _, file := range p.files {
		for _, document := range file.Documents {
			if name := document.Get("name").String(); name != "" {
				written, _ = p.variables.Expand(name) // the folder's name will do
			}
		}
	}
	dir, _ := filepath.Abs(p.dir)
	name := cmp.Or(os.Getenv(projectNameVariable), p.variables.values[projectNameVariable], written.Text, filepath.Base(dir))
	return cmp.Or(loader.NormalizeProjectName(name), "default")
}

// Services returns the names of the services, in order.
func (p *Project) Services() []string {
	services, _ := p.find("services").(model)
	return slices.Sorted(maps.Keys(services))
}

// Profiles returns the profiles that a service belongs to.
func (p *Project) Profiles(service string) []string {
	return part[[]string](p, p.variables, service, "profiles").Value
}

// find follows keys through the model, and returns nil where there is nothing.
func (p *Project) find(keys ...string) any {
	var value any = p.model
	for _, key := range keys {
		parent, _ := value.(model)
		value = parent[key]
	}
	return value
}
