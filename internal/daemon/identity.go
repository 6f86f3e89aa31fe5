package daemon

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"hpad/internal/driver"
	"hpad/internal/state/statefile"
)

// namespaced is a driver whose settings say which namespace a policy means if it names none.
type namespaced interface {
	driver.Driver
	DefaultNamespace() string
}

// identity tells an agent from the user's others. It leaves out all that may change from one start to the next
// of the same agent, such as the policies' content and the address that it listens on.
func (d Daemon) identity() statefile.Identity {
	backends := statefile.Backends{}
	for _, target := range driver.All[driver.Target](d.Drivers) {
		backends[target.Kind()] = target.Address()
	}
	return statefile.Identity{Policies: d.policyPlaces(), Backends: backends}
}

// policyPlaces lists where the agent finds its policies. Those from a pipe or from flags are known by their targets.
func (d Daemon) policyPlaces() []string {
	var places []string
	for _, path := range d.Settings.Policies {
		absolute, _ := filepath.Abs(path) // that fails only if the working directory is gone
		places = append(places, cmp.Or(absolute, path))
	}
	for _, hpa := range d.Policies.HPAs {
		if file, err := os.Stat(hpa.Origin.File); err != nil || !file.Mode().IsRegular() {
			places = append(places, fmt.Sprintf("%s in %s", hpa.Spec.ScaleTargetRef, hpa.Key().Namespace))
		}
	}
	for _, each := range driver.All[namespaced](d.Drivers) {
		if namespace := each.DefaultNamespace(); namespace != "" {
			places = append(places, fmt.Sprintf("by default, the %s namespace %s", each.Name(), namespace))
		}
	}
	for _, discoverer := range d.discoverers() {
		places = append(places, discoverer.SearchScope())
	}
	slices.Sort(places)
	return places
}
