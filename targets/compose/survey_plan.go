package compose

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/composefile"
)

// plan returns a service as `docker compose up` would create it from the files.
// The agent's rules are about containers, so this lets them judge a service that has none.
func (v *survey) plan(ctx context.Context, name string, outline composefile.Outline) *service {
	s := &service{name: name}
	if definition, err := v.project.Service(name); err != nil {
		s.filesErr = err
	} else {
		s.definition = *definition
	}

	labels := outline.Labels.Add(backend.ProjectLabel, v.project.Name).Add(backend.ServiceLabel, name).Add(backend.NumberLabel, "1")
	image := cmp.Or(outline.Image, v.project.Name+"-"+name)
	host := &container.HostConfig{NetworkMode: container.NetworkMode(outline.NetworkMode), PortBindings: portBindings(outline.Ports.Value)}
	host.NanoCPUs = int64(outline.CPULimit * 1e9)
	networks := map[string]*network.EndpointSettings{}
	if fixedIn := s.definition.Hidden.FixedAddressIn; fixedIn != "" {
		networks[fixedIn] = &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: "fixed"}}
	}
	s.template.InspectResponse = container.InspectResponse{
		ContainerJSONBase: &container.ContainerJSONBase{Name: fmt.Sprintf("/%s-%s-1", v.project.Name, name), HostConfig: host},
		Config:            &container.Config{Image: image, Labels: labels, Volumes: v.volumesOf(ctx, image)},
		NetworkSettings:   &container.NetworkSettings{Networks: networks},
		Mounts:            mountPoints(outline.Volumes.Value),
	}
	s.all = []backend.Container{s.template}
	for _, m := range s.template.Mounts {
		if m.RW {
			s.sharedMounts = append(s.sharedMounts, m.Destination)
		}
	}
	return s
}

// volumesOf returns the paths that an image declares as a VOLUME, if the engine has the image.
func (v *survey) volumesOf(ctx context.Context, image string) map[string]struct{} {
	if v.engine == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	found, err := v.engine.Client.ImageInspect(ctx, image)
	if err != nil || found.Config == nil {
		return nil
	}
	return found.Config.Volumes
}

func portBindings(ports []types.ServicePortConfig) nat.PortMap {
	bindings := nat.PortMap{}
	for _, port := range ports {
		key := nat.Port(fmt.Sprintf("%d/%s", port.Target, cmp.Or(port.Protocol, "tcp")))
		bindings[key] = append(bindings[key], nat.PortBinding{HostPort: port.Published})
	}
	return bindings
}

// mountPoints leaves out the anonymous volumes, which no clone shares.
func mountPoints(volumes []types.ServiceVolumeConfig) (points []container.MountPoint) {
	for _, volume := range volumes {
		if volume.Source != "" {
			points = append(points, container.MountPoint{
				Type: mount.Type(volume.Type), Name: volume.Source, Destination: path.Clean(volume.Target), RW: !volume.ReadOnly,
			})
		}
	}
	return points
}
