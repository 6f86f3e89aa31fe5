package composefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
)

// Variables are what a project is interpolated with: its .env file. Our environment is no part of them,
// or whoever writes a policy or a hook could read it.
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

// ValuesAt returns those of a project's variables, any of which may be a secret.
func ValuesAt(at Location) []string {
	options, err := projectOptions(at)
	if err != nil {
		return nil
	}
	return slices.Collect(maps.Values(options.Environment))
}

func projectOptions(at Location, more ...cli.ProjectOptionsFn) (*cli.ProjectOptions, error) {
	options, err := cli.NewProjectOptions(at.Files, append(more,
		cli.WithWorkingDirectory(at.WorkingDir), cli.WithEnvFiles(at.EnvFiles...), withoutSizeless, cli.WithDotEnv)...)
	return options, withoutContent(err)
}

// withoutSizeless drops the env files of size 0. They are empty, or they are pipes, devices and files
// under /proc, which would block, never end or hold our own environment.
func withoutSizeless(options *cli.ProjectOptions) error {
	options.EnvFiles = slices.DeleteFunc(slices.Clone(options.EnvFiles), func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && info.Size() == 0
	})
	return nil
}

// quotesEnvFile matches the loader's error for an env file that it cannot parse, which goes on to quote the file.
var quotesEnvFile = regexp.MustCompile(`failed to read [^:"]+:( line \d+:)?`)

func withoutContent(err error) error {
	if where := quotesEnvFile.FindString(fmt.Sprint(err)); where != "" {
		return errors.New(where + " `docker compose config` shows the mistake")
	}
	return err
}

// ProjectName is what Compose would call the project, given the name in its file, if it has one.
func (v Variables) ProjectName(written string) string {
	written, _ = v.Expand(written) // the folder's name will do
	return cmp.Or(loader.NormalizeProjectName(cmp.Or(os.Getenv("COMPOSE_PROJECT_NAME"), v.values["COMPOSE_PROJECT_NAME"], written, filepath.Base(v.dir))), "default")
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
