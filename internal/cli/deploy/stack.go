package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/tree"
)

// override is a stack file that sets nothing but counts.
type override struct {
	// Version must match the version of the other files.
	Version  string                     `json:"version,omitempty"`
	Services map[string]serviceOverride `json:"services"`
}

type serviceOverride struct {
	Deploy struct {
		Replicas int `json:"replicas"`
	} `json:"deploy"`
}

// planStack plans a docker stack command. First is the index of the argument after "stack".
func (c Command) planStack(first int) (Plan, error) {
	flags := newFlags(c.Args[first:], "compose-file,c", "resolve-image", "orchestrator")
	if flags.Parse(c.Args[first:]) != nil || flags.NArg() != 2 || !slices.Contains([]string{"deploy", "up"}, flags.Arg(0)) {
		return c.unknown(), nil //nolint:nilerr // docker says what is wrong with its flags
	}
	version, services, err := c.readStack(strings.Split(strings.Join(values(flags, "compose-file"), ","), ","))
	if err != nil {
		return Plan{}, err
	}

	keep := func(counts map[string]int) ([]string, []string, error) {
		kept := override{version, map[string]serviceOverride{}}
		for _, name := range services {
			if count, isScaled := counts[name]; isScaled {
				var service serviceOverride
				service.Deploy.Replicas = count
				kept.Services[name] = service
			}
		}
		if len(kept.Services) == 0 {
			return c.Args, nil, nil
		}
		text, _ := json.Marshal(kept) // strings and numbers cannot fail
		file := filepath.Join(c.Dir, "counts.yaml")
		return append(slices.Clone(c.Args), "--compose-file", file), nil, os.WriteFile(file, text, 0o600)
	}
	return Plan{status.Scope{Kind: manifest.SwarmService, Prefix: flags.Arg(1) + "_"}, keep}, nil
}

func (c Command) readStack(paths []string) (version string, services []string, err error) {
	for _, path := range paths {
		var file tree.File
		if path == tree.Stdin {
			file = tree.Read("stack.yaml", c.input())
		} else {
			file = tree.ReadFile(path)
		}
		if err := file.Problems.Err(); err != nil {
			return "", nil, err
		}
		for _, document := range file.Documents {
			if given := document.Get("version"); given != nil {
				version = given.Text
			}
			for _, service := range document.Get("services").Entries() {
				services = append(services, service.Key)
			}
		}
	}
	return version, services, nil
}
