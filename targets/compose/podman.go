package compose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"

	backend "hpad/internal/backend/docker"
)

// Podman does not show some of a container's settings, so a clone gets those from the project's files.

// firstEphemeralPort is the lowest that Linux hands out by default.
const firstEphemeralPort = 32768

// withHiddenSettings returns a container of the service with all the settings that it was created with.
func (s *service) withHiddenSettings(c backend.Container) backend.Container {
	if !c.OnPodman() {
		return c
	}
	c = c.Copy()
	host := c.HostConfig
	hidden := s.definition.Hidden
	host.PortBindings = s.requestedPorts(host.PortBindings)
	if s.filesErr != nil {
		return c
	}
	host.Sysctls = hidden.Sysctls
	host.LogConfig.Config = hidden.LogOptions
	host.DeviceCgroupRules = hidden.DeviceCgroupRules
	host.UsernsMode = container.UsernsMode(hidden.UsernsMode)
	host.Devices = nil
	host.DeviceRequests = nil
	for _, d := range hidden.Devices {
		if path.IsAbs(d.Source) {
			host.Devices = append(host.Devices, container.DeviceMapping{
				PathOnHost: d.Source, PathInContainer: cmp.Or(d.Target, d.Source), CgroupPermissions: cmp.Or(d.Permissions, "rwm"),
			})
		} else {
			host.DeviceRequests = append(host.DeviceRequests, container.DeviceRequest{Driver: "cdi", DeviceIDs: []string{d.Source}})
		}
	}
	return c
}

// requestedPorts leaves out the host ports that Podman chose, which it shows as if they had been asked for.
func (s *service) requestedPorts(shown nat.PortMap) nat.PortMap {
	requested := nat.PortMap{}
	for port, bindings := range shown {
		for _, binding := range bindings {
			if s.wasChosenByEngine(port, binding.HostPort) {
				binding.HostPort = ""
			}
			requested[port] = append(requested[port], binding)
		}
	}
	return requested
}

func (s *service) wasChosenByEngine(port nat.Port, hostPort string) bool {
	ports := s.definition.Hidden.Ports
	if s.filesErr != nil || ports.Err != nil {
		number, _ := strconv.Atoi(hostPort)
		return number >= firstEphemeralPort
	}
	isPublishedAt := func(published string) bool {
		return slices.ContainsFunc(ports.Value, func(p types.ServicePortConfig) bool { return int(p.Target) == port.Int() && p.Published == published })
	}
	return !isPublishedAt(hostPort) && (isPublishedAt("") || isPublishedAt("0"))
}

// podmanMismatch returns why a clone may lack a setting that Podman does not show.
func (s *service) podmanMismatch() error {
	hidden := s.definition.Hidden
	switch {
	case !s.template.OnPodman():
		return nil
	case hidden.Uncopyable != "":
		return fmt.Errorf("on Podman, hpad cannot give a clone the service's %s", hidden.Uncopyable)
	}
	return hidden.Err
}
