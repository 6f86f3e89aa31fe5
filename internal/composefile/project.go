// Package composefile reads, from a project's files, the parts of a service that its containers do not show.
//
// The shell that started the project is gone, and its variables with it. So the files are merged
// without interpolation, and only the parts that hpad needs are interpolated, each on its own.
package composefile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/sirupsen/logrus"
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
	variables Variables
}

func load(ctx context.Context, at Location) (project, error) {
	if len(at.Files) == 0 || slices.Contains(at.Files, "-") {
		return project{}, fmt.Errorf("project %q was not started from files", at.Project)
	}
	options, err := projectOptions(at, cli.WithName(at.Project), cli.WithLoadOptions(func(o *loader.Options) {
		o.SkipInterpolation, o.SkipValidation, o.SkipNormalization, o.ResolvePaths = true, true, true, false
	}))
	if err != nil {
		return project{}, err
	}
	merged, err := options.LoadModel(ctx)
	return project{merged, Variables{options.Environment, at.WorkingDir}}, withoutContent(err)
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

func (p project) interpolate(value any) (any, error) {
	var first error
	result, err := interpolation.Interpolate(model{"value": value}, interpolation.Options{
		Substitute: func(text string, _ template.Mapping) (string, error) {
			expanded, err := p.variables.Expand(text)
			first = cmp.Or(first, err) // the library would wrap it in a path of its own
			return expanded, nil
		},
	})
	return result["value"], cmp.Or(first, err)
}

// Part is one setting of a service, or why it cannot be known.
type Part[T any] struct {
	Value T
	Err   error
	// Defaulted are the variables in it that are not set here, and may have been where the project was started.
	Defaulted []string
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
	result.Defaulted = p.variables.unsetIn(raw)
	return result
}

// Extension returns one x- key of each service that has it, as JSON. A key that is only like it is an error.
func Extension(ctx context.Context, at Location, key string, isLike func(string) bool) (map[string]Part[string], error) {
	p, err := load(ctx, at)
	if err != nil {
		return nil, err
	}
	found := map[string]Part[string]{}
	services, _ := p.find("services").(model)
	for service, body := range services {
		keys, _ := body.(model)
		for other := range keys {
			if other != key && isLike(other) {
				found[service] = Part[string]{Err: fmt.Errorf("services.%s.%s: unknown field; did you mean %q?", service, other, key)}
			}
		}
		if value := part[any](p, service, key); value.Value != nil || value.Err != nil {
			text, err := json.Marshal(value.Value)
			found[service] = Part[string]{Value: string(text), Err: cmp.Or(value.Err, err)}
		}
	}
	return found, nil
}
