package composefile

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/types"

	"hpad/internal/tree"
)

// Outline is what `docker compose up` would make of a service, as far as that decides whether it can scale.
// It is for a command that the project's owner runs, so unlike a [Service] it takes variables from the shell too.
type Outline struct {
	Image, NetworkMode string
	Labels             types.Labels
	Replicas           Part[int]
	CPULimit           types.NanoCPUs
	Ports              Part[[]types.ServicePortConfig]
	Volumes            Part[[]types.ServiceVolumeConfig]
	// IsEnabled is false for a service whose profiles COMPOSE_PROFILES leaves out.
	IsEnabled       bool
	HasDependencies bool
	// AwaitedBy names a service that waits for this one to run to its end.
	AwaitedBy string
}

// Outline reads a service.
func (p *Project) Outline(service string) Outline {
	v := p.variables.withShell()
	active := splitList(v.setting(consts.ComposeProfiles), ",")
	o := Outline{
		Image:       part[string](p, v, service, "image").Value,
		NetworkMode: part[string](p, v, service, "network_mode").Value,
		Labels:      types.Labels{},
		Replicas:    p.replicas(v, service),
		CPULimit: cmp.Or(part[types.NanoCPUs](p, v, service, "deploy", "resources", "limits", "cpus").Value,
			part[types.NanoCPUs](p, v, service, "cpus").Value),
		Ports:           parsedPart[types.ServicePortConfig](p, v, service, "ports"),
		Volumes:         parsedPart[types.ServiceVolumeConfig](p, v, service, "volumes"),
		IsEnabled:       types.ServiceConfig{Profiles: p.Profiles(service)}.HasProfile(active),
		HasDependencies: p.find("services", service, "depends_on") != nil || p.find("services", service, "links") != nil,
	}
	// Each label is filled in by itself, so that an unknown variable in one hides no other.
	for _, label := range p.Written(service).Get("labels").Entries() {
		value, _ := v.Expand(label.Value.String())
		o.Labels[label.Key] = value.Text
	}
	for _, other := range p.Services() {
		if p.find("services", other, "depends_on", service, "condition") == types.ServiceConditionCompletedSuccessfully {
			o.AwaitedBy = other
		}
	}
	return o
}

func (v Variables) withShell() Variables {
	v.values = types.NewMapping(os.Environ()).Merge(maps.Clone(v.values))
	return v
}

// Place returns where a key of a service was last written, or else where the service is defined.
func (p *Project) Place(service string, keys ...string) tree.Pos {
	if places := p.places(service, keys...); len(places) > 0 {
		return places[len(places)-1].Pos
	}
	for _, definition := range p.definitions(service) {
		if definition.Key == service {
			return definition.Pos
		}
	}
	return tree.Pos{File: p.files[0].Name}
}

// PlaceOfItem returns where a service's ports or volumes mention a port or a path, or else what Place does.
func (p *Project) PlaceOfItem(service, key, mention string) tree.Pos {
	v := p.variables.withShell()
	// A variable may have had another value at the deploy, so an item that has one is the next best guess.
	var withVariable tree.Pos
	for _, list := range slices.Backward(p.places(service, key)) {
		for _, item := range list.Value.Items {
			for node := range item.Walk {
				expanded, _ := v.Expand(node.Text) // A text with an unknown variable is searched as it was written.
				parts := strings.Split(cmp.Or(expanded.Text, node.Text), ":")
				if slices.Contains(parts, mention) || slices.Contains(parts, mention+"/") {
					return item.Pos
				}
				if strings.Contains(node.Text, "$") {
					withVariable = cmp.Or(withVariable, item.Pos)
				}
			}
		}
	}
	return cmp.Or(withVariable, p.Place(service, key))
}

// places returns each place that writes a key of a service. A later one overrides an earlier one.
func (p *Project) places(service string, keys ...string) (places []tree.Field) {
	if len(keys) == 0 {
		return nil
	}
	for _, definition := range p.definitions(service) {
		places = append(places, definition.Field)
	}
	for _, key := range keys {
		places = fieldsAt(places, key)
	}
	return places
}
