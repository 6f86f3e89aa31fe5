package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

// planCompose plans a Compose command. First is the index of Compose's first argument.
func (c Command) planCompose(ctx context.Context, first int) (Plan, error) {
	global := newFlags(c.Args[first:], "file,f", "project-name,p", "project-directory", "env-file", "profile", "ansi", "progress", "parallel")
	global.SetInterspersed(false)
	if global.Parse(c.Args[first:]) != nil || global.Arg(0) != "up" {
		return c.unknown(), nil //nolint:nilerr // Compose says what is wrong with its flags
	}
	up := len(c.Args) - global.NArg()
	flags := newFlags(c.Args[up:], "scale", "timeout,t", "wait-timeout", "pull", "exit-code-from", "attach", "no-attach")
	if flags.Parse(c.Args[up+1:]) != nil {
		return c.unknown(), nil //nolint:nilerr // as above
	}

	// Only Compose knows the project's name, and which services the profiles and the dependencies add up to.
	project, err := runJSON[struct {
		Name     string
		Services map[string]json.RawMessage
	}](ctx, c, slices.Concat(c.Args[:up], []string{"config", "--format", "json"}, flags.Args()))
	if err != nil {
		return Plan{}, err
	}
	services := slices.Sorted(maps.Keys(project.Services))
	if flags.Changed("no-deps") && flags.NArg() > 0 {
		services = flags.Args()
	}

	keep := func(counts map[string]int) ([]string, []string, error) {
		var scales []string
		for _, service := range services {
			isGiven := slices.ContainsFunc(values(flags, "scale"), func(scale string) bool { return strings.HasPrefix(scale, service+"=") })
			// A sleeping service gets one container, so that it has the new release to wake from.
			if count, isScaled := counts[service]; isScaled && !isGiven {
				scales = append(scales, "--scale", fmt.Sprintf("%s=%d", service, max(count, 1)))
			}
		}
		return slices.Insert(slices.Clone(c.Args), up+1, scales...), nil, nil
	}
	return Plan{status.Scope{Kind: manifest.ComposeService, Prefix: project.Name + "/"}, keep}, nil
}
