package composefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/interpolation"
	"github.com/compose-spec/compose-go/v2/template"
	composetree "github.com/compose-spec/compose-go/v2/tree"
	"github.com/compose-spec/compose-go/v2/types"
)

// pathKeys are the settings that lead the loader to other files and services.
var pathKeys = []composetree.Path{
	"include.[]", "include.[].path", "include.[].path.[]", "include.[].project_directory", "include.[].env_file", "include.[].env_file.[]",
	"services.*.extends", "services.*.extends.file", "services.*.extends.service",
}

// shortForms are the settings that the loader would fail to parse with a variable in them.
// Each text is handed on whole, in a form that the loader does not parse.
var shortForms = map[composetree.Path]interpolation.Cast{
	"ports.[]":               asLongForm,
	"volumes.[]":             asLongForm,
	"devices.[]":             asLongForm,
	"ulimits.*":              asLongForm,
	"ssh.[]":                 asPair,
	"additional_contexts.[]": asPair,
}

func asLongForm(text string) (any, error) { return model{"target": text}, nil }
func asPair(text string) (any, error)     { return "text=" + text, nil }

// containerKeys are where those settings can be.
var containerKeys = []composetree.Path{"*.*", "*.*.build", "*.*.pre_start.[]"}

var remotePath = regexp.MustCompile(`^(\w+://|git@)`)

// pathInterpolator makes the loader interpolate the paths, and leave each other text as it was written.
// The loader first substitutes each text, without saying where it is, and then casts those at the keys that we name.
type pathInterpolator struct {
	variables Variables
	// inScope are the variables of the text that was last substituted. An included file has an env file of its own.
	inScope  Variables
	expanded map[string]Expansion
	err      error
}

func (i *pathInterpolator) options() *interpolation.Options {
	casts := map[composetree.Path]interpolation.Cast{}
	for _, key := range pathKeys {
		casts[key] = i.expandPath
	}
	for key, cast := range shortForms {
		for _, parent := range containerKeys {
			casts[parent+"."+key] = cast
		}
	}
	return &interpolation.Options{Substitute: i.substitute, LookupValue: i.variables.values.Resolve, TypeCastMapping: casts}
}

// substitute interpolates only a text that needs an included file's own variables, which nobody can look up later.
func (i *pathInterpolator) substitute(text string, lookup template.Mapping) (string, error) {
	i.inScope = i.variables
	needsOwn := false
	for _, name := range namesIn(text) {
		_, isProjects := i.variables.values[name]
		_, isSet := lookup(name)
		needsOwn = needsOwn || (isSet && !isProjects)
	}
	if !needsOwn {
		return text, nil
	}
	i.inScope.values = types.Mapping{}
	for _, use := range variableUse.FindAllStringSubmatch(text, -1) {
		if value, isSet := lookup(use[1]); isSet {
			i.inScope.values[use[1]] = value
		}
	}
	if expansion, err := i.inScope.Expand(text); err == nil && len(expansion.Guessed) == 0 {
		i.expanded[text] = expansion
		return strings.ReplaceAll(expansion.Text, "$", "$$"), nil
	}
	return text, nil
}

func (i *pathInterpolator) expandPath(text string) (any, error) {
	expansion, err := i.inScope.Expand(text)
	if err == nil && remotePath.MatchString(expansion.Text) {
		// The address may hold a token.
		text = remotePath.FindString(expansion.Text) + "…"
		err = errors.New("is remote, and hpad fetches no file: keep a copy in the project")
	}
	if err != nil {
		i.err = cmp.Or(i.err, fmt.Errorf("the include or extends of %q %w", text, err))
	}
	i.expanded[text] = expansion
	return expansion.Text, nil
}

func (p *Project) hasVariableInPath() bool {
	for text := range p.paths {
		if strings.Contains(text, "$") {
			return true
		}
	}
	return false
}

// GuessedFiles returns the unset variables whose defaults chose the files or the base that define a service.
func (p *Project) GuessedFiles(service string) []string {
	var guessed []string
	for _, definition := range p.definitions(service) {
		guessed = append(guessed, definition.guessed...)
	}
	slices.Sort(guessed)
	return slices.Compact(guessed)
}
