package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hpad/internal/config"
	"hpad/internal/policy/manifest"
	"hpad/internal/state/statefile"
)

// identify tells an agent from the user's others. It leaves out all that may change from one start to the next
// of the same agent, such as the policies' content and the address that it listens on.
func identify(settings config.Config, hpas []manifest.HPA) statefile.Identity {
	var processDirs []string
	for _, block := range settings.Process {
		processDirs = append(processDirs, absolute(block.Dir))
	}
	slices.Sort(processDirs)
	return statefile.Identity{
		Policies: policyPlaces(settings, hpas),
		Backends: statefile.Backends{
			Nomad:     settings.Nomad.Cluster(),
			Docker:    settings.Docker.Engine(),
			Processes: strings.Join(slices.Compact(processDirs), " "),
			Plugins:   absolute(cmp.Or(settings.PluginDir, "/")),
		},
	}
}

// policyPlaces lists where the agent finds its policies. Those from a pipe or from flags are known by their targets.
func policyPlaces(settings config.Config, hpas []manifest.HPA) []string {
	var places []string
	for _, path := range settings.Policies {
		places = append(places, absolute(path))
	}
	for _, hpa := range hpas {
		if file, err := os.Stat(hpa.Origin.File); err != nil || !file.Mode().IsRegular() {
			places = append(places, fmt.Sprintf("%s in %s", hpa.Spec.ScaleTargetRef, hpa.Key().Namespace))
		}
	}
	if namespace := cmp.Or(settings.Nomad.Namespace, os.Getenv("NOMAD_NAMESPACE")); namespace != "" {
		places = append(places, "by default, the Nomad namespace "+namespace)
	}
	inNomad, inDocker := settings.Discovers()
	if inNomad {
		places = append(places, fmt.Sprint("Nomad jobs ", settings.Nomad.Namespaces))
	}
	if inDocker {
		places = append(places, fmt.Sprint("Docker services ", settings.Docker.Projects))
	}
	slices.Sort(places)
	return places
}

func absolute(path string) string {
	resolved, _ := filepath.Abs(path) // that fails only if the working directory is gone
	return cmp.Or(resolved, path)
}
