// Package composefile reads, from a project's files, the parts of a service that its containers do not show.
//
// The shell that started the project is gone, and its variables with it. So the files are merged
// without interpolation, and only the parts that hpad needs are interpolated, each on its own.
package composefile

import (
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"hpad/internal/environ"
)

// The loader would print warnings to the agent's log, in a format of its own.
func init() { logrus.SetOutput(io.Discard) }

// Location is where a project's files are, as Compose labels its containers.
type Location struct {
	Project    string
	WorkingDir string
	Files      []string
	EnvFiles   []string
}

// model is a Compose project, or a part of one, before interpolation.
type model = map[string]any

// project is the merged files, and the variables to interpolate them with.
type project struct {
	model     model
	variables types.Mapping
}

func load(ctx context.Context, at Location) (project, error) {
	if len(at.Files) == 0 || slices.Contains(at.Files, "-") {
		return project{}, fmt.Errorf("project %q was not started from files", at.Project)
	}
	options, err := cli.NewProjectOptions(at.Files,
		cli.WithName(at.Project), cli.WithWorkingDirectory(at.WorkingDir),
		cli.WithEnv(environ.Shareable()), cli.WithEnvFiles(at.EnvFiles...), cli.WithDotEnv,
		cli.WithLoadOptions(func(o *loader.Options) {
			o.SkipInterpolation, o.SkipValidation, o.SkipNormalization, o.ResolvePaths = true, true, true, false
		}))
	if err != nil {
		return project{}, err
	}
	merged, err := options.LoadModel(ctx)
	return project{merged, options.Environment}, err
}

// find follows keys through the model, and returns nil where there is nothing.
func (p project) find(keys ...string) any {
	var value any = p.model
	for _, key := range keys {
		parent, _ := value.(model)
		value = parent[key]
	}
	return value
}

// interpolate fails on an unset variable that Compose would take as blank: it was probably set at the time.
func (p project) interpolate(value any) (any, error) {
	wrapped := model{"value": value}
	for _, name := range slices.Sorted(maps.Keys(template.ExtractVariables(wrapped, nil))) {
		bare := regexp.MustCompile(`\$` + regexp.QuoteMeta(name) + `\b|\$\{` + regexp.QuoteMeta(name) + `\}`)
		if _, set := p.variables[name]; !set && bare.MatchString(strings.ReplaceAll(fmt.Sprint(value), "$$", "")) {
			return nil, fmt.Errorf("uses ${%s}, whose value hpad cannot know: set it in the project's .env file", name)
		}
	}
	result, err := interpolation.Interpolate(wrapped, interpolation.Options{LookupValue: p.variables.Resolve})
	return result["value"], err
}

// Part is one setting of a service, or why it cannot be known.
type Part[T any] struct {
	Value T
	Err   error
}

// part decodes one key of a service.
func part[T any](p project, service string, keys ...string) (result Part[T]) {
	raw := p.find(append([]string{"services", service}, keys...)...)
	if raw == nil {
		return result
	}
	value, err := p.interpolate(raw)
	if err == nil {
		err = loader.Transform(value, &result.Value)
	}
	if err != nil {
		return Part[T]{Err: fmt.Errorf("%s: %w", strings.Join(keys, "."), err)}
	}
	return result
}

var passedThrough = regexp.MustCompile(`^\$(?:(\w+)|\{(\w+)(?::?[-?][^}]*)?\})$`)

// recoverVariables learns what the shell held from the entries of a container's environment that
// are one variable and nothing else, such as `TOKEN: ${API_TOKEN}`.
func (p project) recoverVariables(service string, containerEnv []string) {
	var declared types.MappingWithEquals
	if loader.Transform(p.find("services", service, "environment"), &declared) != nil {
		return
	}
	for key, value := range types.NewMapping(containerEnv) {
		switch written, ok := declared[key]; {
		case !ok:
		case written == nil:
			p.variables[key] = value
		case passedThrough.MatchString(*written):
			p.variables[passedThrough.ReplaceAllString(*written, "$1$2")] = value
		}
	}
}
