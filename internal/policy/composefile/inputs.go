package composefile

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// Inputs describes the files and variables from which Compose would create a project's containers.
type Inputs struct {
	// Edited is when one of the project's files or env files last changed.
	Edited time.Time
	// Variables lists, for each service, the variables that its containers depend on.
	Variables map[string][]string
	// Known has the variables that an env file sets to a plain value.
	Known map[string]bool
	// HasPreStart has the services with hooks that only Compose can run before a first start.
	HasPreStart map[string]bool
}

// ReadInputs reads the project at a location.
func ReadInputs(ctx context.Context, at Location) (Inputs, error) {
	p, err := open(ctx, at, nil)
	if err != nil {
		return Inputs{}, err
	}
	inputs := Inputs{Variables: map[string][]string{}, Known: map[string]bool{}, HasPreStart: map[string]bool{}}
	for _, file := range slices.Concat(at.Files, envFiles(at)) {
		if info, err := os.Stat(file); err == nil && info.ModTime().After(inputs.Edited) {
			inputs.Edited = info.ModTime()
		}
	}
	for name := range p.variables.values {
		inputs.Known[name] = p.variables.uncertain[name] == 0
	}
	shared := slices.Concat(variablesIn(p.find("networks")), variablesIn(p.find("volumes")))
	for _, service := range p.Services() {
		keys, _ := p.find("services", service).(model)
		keys = maps.Clone(keys)
		// These keys do not affect a container.
		maps.DeleteFunc(keys, func(key string, _ any) bool { return strings.HasPrefix(key, "x-") || key == "build" || key == "scale" })
		names := slices.Concat(shared, variablesIn(keys), passedOn(keys["environment"]), p.GuessedFiles(service))
		inputs.Variables[service] = slices.Compact(slices.Sorted(slices.Values(names)))
		inputs.HasPreStart[service] = keys["pre_start"] != nil
	}
	return inputs, nil
}

// variablesIn returns the names in each text of a part of the model. A path such as ~/data rests on HOME.
func variablesIn(value any) (names []string) {
	switch value := value.(type) {
	case string:
		if strings.HasPrefix(value, "~") {
			names = append(names, "HOME")
		}
		names = append(names, namesIn(value)...)
	case []any:
		for _, item := range value {
			names = append(names, variablesIn(item)...)
		}
	case model:
		for key, item := range value {
			if key != "replicas" {
				names = append(names, variablesIn(item)...)
			}
		}
	}
	return names
}

// passedOn returns the entries of an environment that have only a name, and so take their value from the shell.
func passedOn(environment any) (names []string) {
	entries, _ := environment.([]any)
	for _, entry := range entries {
		if name, _ := entry.(string); !strings.Contains(name, "=") {
			names = append(names, name)
		}
	}
	values, _ := environment.(model)
	for name, value := range values {
		if value == nil {
			names = append(names, name)
		}
	}
	return names
}
