package composefile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"hpad/internal/tree"
)

const projectNameVariable = "COMPOSE_PROJECT_NAME"

// Variables are what a project is interpolated with: its env files, and what its containers show.
// hpad's own environment is left out, since the author of a policy or a hook could otherwise read it.
type Variables struct {
	values types.Mapping
	// uncertain says, for each variable whose value is a guess, why it is one.
	uncertain map[string]uncertainty
	// badEncoding holds an error, with file and line, for each variable whose value is not UTF-8.
	badEncoding map[string]error
}

type uncertainty int

const (
	// mayBeUnset marks a variable whose value in the container equals its default, so it may not have been set at all.
	mayBeUnset uncertainty = iota + 1
	// fromShell marks a variable that an env file builds from a variable of the shell.
	fromShell
)

// Expansion is a text with its variables filled in.
type Expansion struct {
	Text string
	// Guessed are the variables in it that may have had another value where the project was started.
	Guessed []string
}

// MakeKnown returns advice on how to give hpad the value of a variable.
func MakeKnown(name string) string {
	return fmt.Sprintf("set %s to a plain value in the project's .env file, or pass it on in the service's environment", name)
}

// ValuesAt returns the values of a project's variables, any of which may be a secret.
func ValuesAt(at Location) []string {
	variables, _ := variablesAt(at) // On an error there are no values.
	return slices.Collect(maps.Values(variables.values))
}

func variablesAt(at Location) (Variables, error) {
	files, err := readEnvFiles(at)
	if err != nil {
		return Variables{}, err
	}
	values, err := parseEnvFiles(files, nil, tree.FileBudget())
	if err != nil {
		return Variables{}, err
	}
	// A value depends on the shell if it changes once the shell sets every variable that the files lack.
	shell := map[string]string{}
	for _, file := range files {
		for line := range strings.Lines(string(file.content)) {
			key, text, _ := strings.Cut(line, "=")
			for _, name := range namesIn(text) {
				if _, isSet := values[name]; !isSet || slices.Contains(strings.Fields(key), name) {
					shell[name] = "from the shell"
				}
			}
		}
	}
	inShell, _ := parseEnvFiles(files, shell, tree.FileBudget()) // On an error, every variable counts as uncertain.
	v := Variables{values, map[string]uncertainty{}, badEncodingIn(files, values)}
	for name, value := range values {
		if inShell[name] != value {
			v.uncertain[name] = fromShell
		}
	}
	return v, nil
}

// Expand fails on an unset variable that Compose would take as blank: it was probably set at the time.
func (v Variables) Expand(text string) (Expansion, error) {
	if err := chargeText(tree.FileBudget(), text, v.values); err != nil {
		return Expansion{}, err
	}
	expanded, err := template.Substitute(text, v.values.Resolve)
	bare := namesWithoutDefault(text)
	expansion := Expansion{Text: expanded}
	for _, name := range namesIn(text) {
		switch _, isSet := v.values[name]; {
		case v.badEncoding[name] != nil:
			return Expansion{}, fmt.Errorf("uses ${%s}, but %w", name, v.badEncoding[name])
		case !isSet && bare[name]:
			return Expansion{}, fmt.Errorf("uses ${%s}, whose value hpad cannot know: set it in the project's .env file, or write $$ for a plain $", name)
		case !isSet, v.uncertain[name] == fromShell, v.uncertain[name] == mayBeUnset && v.expandWithout(name, text) != expanded:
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

var bareUse = regexp.MustCompile(`\$(\w+)|\$\{(\w+)(?:\}|:?\?)`)

func namesWithoutDefault(text string) map[string]bool {
	names := map[string]bool{}
	for _, use := range bareUse.FindAllStringSubmatch(strings.ReplaceAll(text, "$$", ""), -1) {
		names[use[1]+use[2]] = true
	}
	return names
}

func namesIn(text string) []string {
	if !strings.Contains(text, "$") {
		return nil
	}
	return slices.Sorted(maps.Keys(template.ExtractVariables(model{"": text}, nil)))
}

// with returns a copy in which a variable is certain.
func (v Variables) with(name, value string) Variables {
	v = Variables{maps.Clone(v.values), maps.Clone(v.uncertain), maps.Clone(v.badEncoding)}
	v.values[name] = value
	delete(v.uncertain, name)
	delete(v.badEncoding, name)
	return v
}

// VariablesOf returns the variables that a service was deployed with, as far as they are known.
func (p *Project) VariablesOf(service string) (Variables, error) {
	return p.withContainerVariables(p.variables, service)
}

// withContainerVariables adds the variables of the deploy's shell that a service's container reveals. They override the env files, as the shell did.
func (p *Project) withContainerVariables(v Variables, service string) (Variables, error) {
	if p.containers == nil {
		return v, nil
	}
	container, err := p.containers(service)
	if err != nil {
		return v, err
	}
	v = v.inferFromEntries(p.find("services", service, "labels"), container.Labels, false)
	return v.inferFromEntries(p.find("services", service, "environment"), types.NewMapping(container.Env), true), nil
}

// passedThrough matches a text that has one variable, and captures what is before it, its name in either form, and what is after it.
var passedThrough = regexp.MustCompile(`^([^$]*)\$(?:(\w+)|\{(\w+)(?::?[-?][^}$]*)?\})([^$]*)$`)

// inferFromEntries reads the variables from entries such as `TOKEN: ${API_TOKEN}`. In an environment, a name alone passes its variable on too.
func (v Variables) inferFromEntries(entries any, shown map[string]string, isEnvironment bool) Variables {
	var declared types.MappingWithEquals
	if loader.Transform(entries, &declared) != nil {
		return v
	}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		actual, isShown := shown[key]
		switch written := declared[key]; {
		case !isShown:
		case written != nil:
			v = v.inferFromValue(*written, actual)
		case isEnvironment:
			v = v.with(key, actual)
		}
	}
	return v
}

func (v Variables) inferFromValue(written, actual string) Variables {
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
	v = v.with(name, value)
	if v.expandWithout(name, written) == actual {
		v.uncertain[name] = mayBeUnset
	}
	return v
}
