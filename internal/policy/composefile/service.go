package composefile

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/compose-spec/compose-go/v2/types"
)

// SecretsDir is where a secret goes unless it has an absolute target.
const SecretsDir = "/run/secrets"

// apiSocketCredentials is where Compose copies the user's registry credentials for use_api_socket.
const apiSocketCredentials = SecretsDir + "/docker/config.json"

// Service holds the settings of a service that only its files show, and its containers do not.
type Service struct {
	HasContainerName bool
	// Replicas is the count that `up` sets.
	Replicas Part[int]
	// CPUReservation is in cores, and 0 if there is none.
	CPUReservation     Part[types.NanoCPUs]
	PostStart, PreStop Part[[]Hook]
	// InjectedFiles are the paths of the configs and secrets. Compose copies those that it does not mount into each container.
	InjectedFiles Part[[]string]
	// Volumes are the names of the project's declared volumes.
	Volumes []string
	// Uncopyable names a setting that hpad cannot give a clone, if the service has one.
	Uncopyable string
	Hidden     Hidden
}

// Err returns why a hook or an injected file cannot be known, if one cannot.
func (s *Service) Err() error { return cmp.Or(s.PostStart.Err, s.PreStop.Err, s.InjectedFiles.Err) }

// Hook is a command that Compose runs inside a container.
type Hook = types.ServiceHook

// Load reads a service. ContainerEnv is the environment of one of its containers.
func Load(ctx context.Context, at Location, service string, containerEnv []string) (*Service, error) {
	p, err := open(ctx, at, func(name string) (Container, error) {
		if name != service {
			return Container{}, nil
		}
		return Container{Env: containerEnv}, nil
	})
	if err != nil {
		return nil, err
	}
	if p.find("services", service) == nil {
		return nil, fmt.Errorf("%q no longer has the service %q", at.Files, service)
	}
	return p.Service(service)
}

// Service reads one of the project's services.
func (p *Project) Service(service string) (*Service, error) {
	if guessed := p.GuessedFiles(service); len(guessed) > 0 {
		return nil, guessError("an include or extends", guessed[0])
	}
	v, err := p.VariablesOf(service)
	if err != nil {
		return nil, err
	}

	s := &Service{
		HasContainerName: p.find("services", service, "container_name") != nil,
		Replicas:         p.replicas(v, service),
		CPUReservation:   part[types.NanoCPUs](p, v, service, "deploy", "resources", "reservations", "cpus"),
		PostStart:        part[[]Hook](p, v, service, "post_start").requireCertain("post_start"),
		PreStop:          part[[]Hook](p, v, service, "pre_stop"),
		InjectedFiles:    p.injectedFiles(v, service),
		Uncopyable:       p.uncopyable(service),
		Hidden:           p.hidden(v, service),
	}
	volumes, _ := p.find("volumes").(model)
	for key := range volumes {
		name, _, _ := v.interpolate(p.find("volumes", key, "name"))
		s.Volumes = append(s.Volumes, key, fmt.Sprint(name))
	}
	return s, nil
}

func (p *Project) replicas(v Variables, service string) Part[int] {
	for _, keys := range [][]string{{"scale"}, {"deploy", "replicas"}} {
		if p.find(append([]string{"services", service}, keys...)...) != nil {
			return part[int](p, v, service, keys...)
		}
	}
	return Part[int]{Value: 1}
}

func (p *Project) injectedFiles(v Variables, service string) (paths Part[[]string]) {
	for _, section := range []struct{ key, dir string }{{"configs", "/"}, {"secrets", SecretsDir}} {
		references := part[[]types.FileReferenceConfig](p, v, service, section.key).requireCertain(section.key)
		paths.Err = cmp.Or(paths.Err, references.Err)
		for _, reference := range references.Value {
			target := cmp.Or(reference.Target, reference.Source)
			if !path.IsAbs(target) {
				target = path.Join(section.dir, target)
			}
			paths.Value = append(paths.Value, path.Clean(target))
		}
	}
	// Whatever the key's value was, a container that lacks the file passes none on.
	if p.find("services", service, "use_api_socket") != nil {
		paths.Value = append(paths.Value, apiSocketCredentials)
	}
	return paths
}

func (p *Project) uncopyable(service string) string {
	// The engine's API, in the version that hpad speaks, does not show it.
	if p.find("services", service, "umask") != nil {
		return "umask"
	}
	// The engine shows a configured value exactly as it shows one that it generated.
	networks, _ := p.find("services", service, "networks").(model)
	for network := range networks {
		if p.find("services", service, "networks", network, "mac_address") != nil {
			return "mac_address of a network"
		}
	}
	hooks, _ := p.find("services", service, "pre_start").([]any)
	for _, hook := range hooks {
		if keys, _ := hook.(model); keys["per_replica"] != nil && keys["per_replica"] != false {
			return "pre_start with per_replica"
		}
	}
	return ""
}
