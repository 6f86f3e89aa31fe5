package composefile

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
)

// SecretsDir is where a secret goes unless it has an absolute target.
const SecretsDir = "/run/secrets"

// Service is what only the files say of a service.
type Service struct {
	HasContainerName bool
	// Replicas is the count that `up` sets.
	Replicas Part[int]
	// CPUReservation is in cores, and 0 if there is none.
	CPUReservation     Part[types.NanoCPUs]
	PostStart, PreStop Part[[]Hook]
	// InjectedFiles are the paths of the inline configs and secrets, which Compose copies into each container.
	InjectedFiles Part[[]string]
	// Volumes are the names of the project's declared volumes.
	Volumes []string
}

// Err returns why a hook or an injected file cannot be known, if one cannot.
func (s *Service) Err() error { return cmp.Or(s.PostStart.Err, s.PreStop.Err, s.InjectedFiles.Err) }

// Hook is a command that Compose runs inside a container.
type Hook = types.ServiceHook

// Load reads a service. ContainerEnv is the environment of one of its containers.
func Load(ctx context.Context, at Location, service string, containerEnv []string) (*Service, error) {
	p, err := load(ctx, at)
	if err != nil {
		return nil, err
	}
	if p.find("services", service) == nil {
		return nil, fmt.Errorf("%q no longer has the service %q", at.Files, service)
	}
	var environment types.MappingWithEquals
	if loader.Transform(p.find("services", service, "environment"), &environment) == nil {
		p.variables.recover(environment, containerEnv)
	}

	s := &Service{
		HasContainerName: p.find("services", service, "container_name") != nil,
		Replicas:         p.replicas(service),
		CPUReservation:   part[types.NanoCPUs](p, service, "deploy", "resources", "reservations", "cpus"),
		PostStart:        part[[]Hook](p, service, "post_start"),
		PreStop:          part[[]Hook](p, service, "pre_stop"),
	}
	configs, secrets := p.injected(service, "configs", "/"), p.injected(service, "secrets", SecretsDir)
	s.InjectedFiles = Part[[]string]{Value: slices.Concat(configs.Value, secrets.Value), Err: cmp.Or(configs.Err, secrets.Err)}

	volumes, _ := p.find("volumes").(model)
	for key := range volumes {
		name, _ := p.interpolate(p.find("volumes", key, "name"))
		s.Volumes = append(s.Volumes, key, fmt.Sprint(name))
	}
	return s, nil
}

func (p project) replicas(service string) Part[int] {
	for _, keys := range [][]string{{"scale"}, {"deploy", "replicas"}} {
		if p.find(append([]string{"services", service}, keys...)...) != nil {
			return part[int](p, service, keys...)
		}
	}
	return Part[int]{Value: 1}
}

// injected lists a service's configs or secrets that do not come from a file, and so are not mounts.
func (p project) injected(service, section, dir string) Part[[]string] {
	references := part[[]types.FileReferenceConfig](p, service, section)
	paths := Part[[]string]{Err: references.Err}
	for _, reference := range references.Value {
		if p.find(section, reference.Source, "content") == nil && p.find(section, reference.Source, "environment") == nil {
			continue
		}
		target := cmp.Or(reference.Target, reference.Source)
		if !path.IsAbs(target) {
			target = path.Join(dir, target)
		}
		paths.Value = append(paths.Value, target)
	}
	return paths
}
