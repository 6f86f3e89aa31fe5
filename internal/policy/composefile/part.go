package composefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
)

// Part holds one setting of a service, or the error that says why hpad cannot know it.
type Part[T any] struct {
	Value T
	Err   error
	// Defaulted are the variables in it that are not set here, and may have been where the project was started.
	Defaulted []string
}

// part decodes one key of a service.
func part[T any](p *Project, variables Variables, service string, keys ...string) (result Part[T]) {
	raw := p.find(append([]string{"services", service}, keys...)...)
	if raw == nil {
		return result
	}
	value, guessed, err := variables.interpolate(raw)
	if err == nil {
		err = loader.Transform(value, &result.Value)
	}
	if err != nil {
		return Part[T]{Err: fmt.Errorf("%s: %w", strings.Join(keys, "."), err)}
	}
	result.Defaulted = guessed
	return result
}

// requireCertain turns a guess into an error. It is for settings that a clone must copy exactly.
func (p Part[T]) requireCertain(key string) Part[T] {
	if len(p.Defaulted) > 0 {
		p.Err = guessError(key, p.Defaulted[0])
	}
	return p
}

func guessError(what, variable string) error {
	return fmt.Errorf("%s: uses ${%s}, which may have had another value at the deploy: %s", what, variable, MakeKnown(variable))
}

func (v Variables) interpolate(value any) (result any, guessed []string, err error) {
	var first error
	interpolated, err := interpolation.Interpolate(model{"value": value}, interpolation.Options{
		Substitute: func(text string, _ template.Mapping) (string, error) {
			expansion, err := v.Expand(text)
			first = cmp.Or(first, err) // the library would wrap it in a path of its own
			guessed = append(guessed, expansion.Guessed...)
			return expansion.Text, nil
		},
	})
	slices.Sort(guessed)
	return interpolated["value"], slices.Compact(guessed), cmp.Or(first, err)
}
