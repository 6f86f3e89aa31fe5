package composefile

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"hpad/internal/environ"
)

// Variables are what a project is interpolated with: our environment, and its .env file.
type Variables struct {
	values types.Mapping
	dir    string
}

// VariablesIn returns those of the project in a folder.
func VariablesIn(dir string) (Variables, error) {
	options, err := projectOptions(Location{WorkingDir: dir})
	if err != nil {
		return Variables{}, err
	}
	return Variables{options.Environment, options.WorkingDir}, nil
}

func projectOptions(at Location, more ...cli.ProjectOptionsFn) (*cli.ProjectOptions, error) {
	return cli.NewProjectOptions(at.Files, append(more,
		cli.WithWorkingDirectory(at.WorkingDir), cli.WithEnv(environ.Shareable()), cli.WithEnvFiles(at.EnvFiles...), cli.WithDotEnv)...)
}

// ProjectName is what Compose would call the project, given the name in its file, if it has one.
func (v Variables) ProjectName(written string) string {
	written, _ = v.Expand(written) // the folder's name will do
	return cmp.Or(loader.NormalizeProjectName(cmp.Or(v.values["COMPOSE_PROJECT_NAME"], written, filepath.Base(v.dir))), "default")
}

// Expand fails on an unset variable that Compose would take as blank: it was probably set at the time.
func (v Variables) Expand(text string) (string, error) {
	for _, name := range v.unsetIn(text) {
		bare := regexp.MustCompile(`\$` + regexp.QuoteMeta(name) + `\b|\$\{` + regexp.QuoteMeta(name) + `\}`)
		if bare.MatchString(strings.ReplaceAll(text, "$$", "")) {
			return "", fmt.Errorf("uses ${%s}, whose value hpad cannot know: set it in the project's .env file, or write $$ for a plain $", name)
		}
	}
	return template.Substitute(text, v.values.Resolve)
}

func (v Variables) unsetIn(value any) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(template.ExtractVariables(model{"": value}, nil))), func(name string) bool {
		_, set := v.values[name]
		return set
	})
}

var passedThrough = regexp.MustCompile(`^\$(?:(\w+)|\{(\w+)(?::?[-?][^}]*)?\})$`)

// recover learns what the shell held from the entries of a container's environment that are one
// variable and nothing else, such as `TOKEN: ${API_TOKEN}`.
func (v Variables) recover(declared types.MappingWithEquals, containerEnv []string) {
	for key, value := range types.NewMapping(containerEnv) {
		switch written, ok := declared[key]; {
		case !ok:
		case written == nil:
			v.values[key] = value
		case passedThrough.MatchString(*written):
			v.values[passedThrough.ReplaceAllString(*written, "$1$2")] = value
		}
	}
}
