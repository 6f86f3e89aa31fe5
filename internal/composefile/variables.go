package composefile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
)

const projectNameVariable = "COMPOSE_PROJECT_NAME"

// Variables are what a project is interpolated with: its env files, and what its containers show.
// Our environment is no part of them, or whoever writes a policy or a hook could read it.
type Variables struct {
	values types.Mapping
	// doubts has the variables whose value is not certain.
	doubts map[string]doubt
}

type doubt int

const (
	// mayBeUnset is for a variable that a container shows with the very value that it would show if it were unset.
	mayBeUnset doubt = iota + 1
	// fromShell is for a variable that an env file makes from one of the shell's.
	fromShell
)

// Expansion is a text with its variables filled in.
type Expansion struct {
	Text string
	// Guessed are the variables in it that may have had another value where the project was started.
	Guessed []string
}

// MakeKnown tells the user how to end a guess.
func MakeKnown(name string) string {
	return fmt.Sprintf("set %s to a plain value in the project's .env file, or pass it on in the service's environment", name)
}

// ValuesAt returns those of a project's variables, any of which may be a secret.
func ValuesAt(at Location) []string {
	variables, _ := variablesAt(at) // there are none then
	return slices.Collect(maps.Values(variables.values))
}

func variablesAt(at Location) (Variables, error) {
	files := envFiles(at)
	values, err := dotenv.GetEnvFromFile(nil, files)
	if err != nil {
		return Variables{}, withoutContent(err)
	}
	// A value rests on the shell if it comes out differently once the shell has each variable that the files lack.
	shell := map[string]string{}
	for _, file := range files {
		content, _ := os.ReadFile(file) // it has just been read
		for line := range strings.Lines(string(content)) {
			key, text, _ := strings.Cut(line, "=")
			for _, name := range namesIn(text) {
				if _, isSet := values[name]; !isSet || slices.Contains(strings.Fields(key), name) {
					shell[name] = "from the shell"
				}
			}
		}
	}
	inShell, _ := dotenv.GetEnvFromFile(shell, files) // whatever it lacks is doubted
	v := Variables{values, map[string]doubt{}}
	for name, value := range values {
		if inShell[name] != value {
			v.doubts[name] = fromShell
		}
	}
	return v, nil
}

// envFiles leaves out those of size 0. They are empty, or they are pipes, devices and files
// under /proc, which would block, never end or hold our own environment.
func envFiles(at Location) []string {
	files := slices.Clone(at.EnvFiles)
	byDefault := filepath.Join(at.WorkingDir, ".env")
	if info, err := os.Stat(byDefault); len(files) == 0 && err == nil && !info.IsDir() {
		files = []string{byDefault}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		info, err := os.Stat(file)
		return err == nil && info.Size() == 0
	})
}

// quotesEnvFile matches the loader's error for an env file that it cannot parse, which goes on to quote the file.
var quotesEnvFile = regexp.MustCompile(`failed to read [^:"]+:( line \d+:)?`)

func withoutContent(err error) error {
	if where := quotesEnvFile.FindString(fmt.Sprint(err)); where != "" {
		return errors.New(where + " `docker compose config` shows the mistake")
	}
	return err
}

// Expand fails on an unset variable that Compose would take as blank: it was probably set at the time.
func (v Variables) Expand(text string) (Expansion, error) {
	expanded, err := template.Substitute(text, v.values.Resolve)
	expansion := Expansion{Text: expanded}
	for _, name := range namesIn(text) {
		switch _, isSet := v.values[name]; {
		case !isSet && lacksDefault(text, name):
			return Expansion{}, fmt.Errorf("uses ${%s}, whose value hpad cannot know: set it in the project's .env file, or write $$ for a plain $", name)
		case !isSet, v.doubts[name] == fromShell, v.doubts[name] == mayBeUnset && v.expandWithout(name, text) != expanded:
			expansion.Guessed = append(expansion.Guessed, name)
		}
	}
	return expansion, err
}

func (v Variables) expandWithout(name, text string) string {
	values := maps.Clone(v.values)
	delete(values, name)
	expanded, _ := template.Substitute(text, values.Resolve) // a text that requires the variable comes out empty
	return expanded
}

func lacksDefault(text, name string) bool {
	bare := regexp.MustCompile(`\$` + regexp.QuoteMeta(name) + `\b|\$\{` + regexp.QuoteMeta(name) + `(\}|:?\?)`)
	return bare.MatchString(strings.ReplaceAll(text, "$$", ""))
}

func namesIn(text string) []string {
	if !strings.Contains(text, "$") {
		return nil
	}
	return slices.Sorted(maps.Keys(template.ExtractVariables(model{"": text}, nil)))
}

// with returns a copy in which a variable is certain.
func (v Variables) with(name, value string) Variables {
	v = Variables{maps.Clone(v.values), maps.Clone(v.doubts)}
	v.values[name] = value
	delete(v.doubts, name)
	return v
}

// VariablesOf returns the variables that a service was deployed with, as far as they are known.
func (p *Project) VariablesOf(service string) (Variables, error) {
	return p.recover(p.variables, service)
}

// recover adds what the shell held, as a service's container shows it. That beats the env files, as the shell did.
func (p *Project) recover(v Variables, service string) (Variables, error) {
	if p.containers == nil {
		return v, nil
	}
	container, err := p.containers(service)
	if err != nil {
		return v, err
	}
	v = v.learn(p.find("services", service, "labels"), container.Labels, false)
	return v.learn(p.find("services", service, "environment"), types.NewMapping(container.Env), true), nil
}

// passedThrough matches a text that has one variable, and captures what is before it, its name in either form, and what is after it.
var passedThrough = regexp.MustCompile(`^([^$]*)\$(?:(\w+)|\{(\w+)(?::?[-?][^}$]*)?\})([^$]*)$`)

// learn reads the variables from entries such as `TOKEN: ${API_TOKEN}`. In an environment, a name alone passes its variable on too.
func (v Variables) learn(entries any, shown map[string]string, isEnvironment bool) Variables {
	var declared types.MappingWithEquals
	if loader.Transform(entries, &declared) != nil {
		return v
	}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		actual, isShown := shown[key]
		switch written := declared[key]; {
		case !isShown:
		case written != nil:
			v = v.learnFrom(*written, actual)
		case isEnvironment:
			v = v.with(key, actual)
		}
	}
	return v
}

func (v Variables) learnFrom(written, actual string) Variables {
	match := passedThrough.FindStringSubmatch(written)
	if match == nil {
		return v
	}
	name := match[2] + match[3]
	value, hasPrefix := strings.CutPrefix(actual, match[1])
	value, hasSuffix := strings.CutSuffix(value, match[4])
	// An entry that agrees with what is known adds nothing to it.
	if known, err := v.Expand(written); !hasPrefix || !hasSuffix || (err == nil && known.Guessed == nil && known.Text == actual) {
		return v
	}
	if v = v.with(name, value); v.expandWithout(name, written) == actual {
		v.doubts[name] = mayBeUnset
	}
	return v
}
