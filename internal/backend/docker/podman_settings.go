package docker

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
)

// Docker shows the settings that a container was created with, but Podman shows their effects. A container created from those would
// differ, or be refused. This file works back to the original settings, as far as Podman shows enough.

// podmanDefaultNetwork is the network that Docker calls bridge.
const podmanDefaultNetwork = "podman"

// podmanAnnotation matches the annotations in which Podman keeps its own records.
var podmanAnnotation = regexp.MustCompile(`^(io\.podman\.annotations\.|io\.container\.manager$|io\.kubernetes\.cri-o\.|org\.systemd\.property\.|org\.opencontainers\.image\.stopSignal$)`)

var generatedName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsGeneratedName reports whether a volume's name is of the kind that an engine gives to an anonymous one.
func IsGeneratedName(volume string) bool { return generatedName.MatchString(volume) }

func (b *Backend) translateSettings(ctx context.Context, c Container) error {
	image, err := b.imageInfo(ctx, c.Image)
	if err != nil {
		return err
	}
	config := c.Config
	config.Volumes = image.volumes
	config.Env = slices.DeleteFunc(config.Env, func(variable string) bool { return variable == "HOSTNAME="+config.Hostname })
	// Podman splits a check's arguments at each space, unless it takes the check from the image.
	if config.Healthcheck != nil && slices.Equal(config.Healthcheck.Test, image.healthTest) {
		config.Healthcheck.Test = nil
	}
	translateHost(c.HostConfig)
	translateNetworks(c)
	return b.translateMounts(ctx, c.HostConfig)
}

func translateHost(host *container.HostConfig) {
	// Podman shows a CPU limit in both ways, and takes only one.
	host.NanoCPUs = 0
	// It shows a 0 where it has no memory settings at all.
	hasMemorySettings := host.Memory > 0 || host.MemoryReservation > 0
	if swappiness := host.MemorySwappiness; swappiness != nil && *swappiness <= 0 && !hasMemorySettings {
		host.MemorySwappiness = nil
	}
	if host.IpcMode.IsHost() || host.IpcMode.IsContainer() || host.IpcMode.IsNone() {
		host.ShmSize = 0
	}
	for i := range host.Devices {
		host.Devices[i].CgroupPermissions = "rwm"
	}
	maps.DeleteFunc(host.Annotations, func(name, _ string) bool { return podmanAnnotation.MatchString(name) })

	// It joins the options of SELinux into one.
	var options []string
	for _, option := range host.SecurityOpt {
		labels, isLabel := strings.CutPrefix(option, "label=")
		if !isLabel {
			options = append(options, option)
			continue
		}
		for label := range strings.SplitSeq(labels, ",label=") {
			options = append(options, "label="+label)
		}
	}
	host.SecurityOpt = options
}

// translateNetworks names the first network in the mode, as Docker does. Podman has "bridge" there for any network,
// and a container that is created with that mode joins the default one.
func translateNetworks(c Container) {
	networks := c.NetworkSettings.Networks
	if !c.HostConfig.NetworkMode.IsBridge() {
		clear(networks)
		return
	}
	for _, endpoint := range networks {
		// Podman adds this one by itself.
		if i := slices.Index(endpoint.Aliases, c.Config.Hostname); i >= 0 {
			endpoint.Aliases = slices.Delete(endpoint.Aliases, i, i+1)
		}
	}
	if endpoint, isOnDefault := networks[podmanDefaultNetwork]; isOnDefault {
		delete(networks, podmanDefaultNetwork)
		networks[network.NetworkBridge] = endpoint
	} else if len(networks) > 0 {
		c.HostConfig.NetworkMode = container.NetworkMode(slices.Min(slices.Collect(maps.Keys(networks))))
	}
}

// translateMounts takes the anonymous volumes and the mounts of volumes_from out of the binds, where Podman lists them.
func (b *Backend) translateMounts(ctx context.Context, host *container.HostConfig) error {
	borrowed, err := b.BorrowedMounts(ctx, host.VolumesFrom)
	if err != nil {
		return err
	}
	var binds []string
	for _, bind := range host.Binds {
		source, rest, _ := strings.Cut(bind, ":")
		target, options, _ := strings.Cut(rest, ":")
		switch {
		case borrowed[target] == source:
		case IsGeneratedName(source):
			isReadOnly := slices.Contains(strings.Split(options, ","), "ro")
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: source, Target: target, ReadOnly: isReadOnly})
		default:
			binds = append(binds, bind)
		}
	}
	host.Binds = binds
	return nil
}

// BorrowedMounts returns the sources of the mounts that come from volumes_from, by their targets. A container that is gone has none.
func (b *Backend) BorrowedMounts(ctx context.Context, volumesFrom []string) (map[string]string, error) {
	borrowed := map[string]string{}
	for _, entry := range volumesFrom {
		id, _, _ := strings.Cut(entry, ":")
		lender, err := b.Client.ContainerInspect(ctx, id)
		if err != nil && !errdefs.IsNotFound(err) {
			return nil, err
		}
		for _, m := range lender.Mounts {
			borrowed[m.Destination] = cmp.Or(m.Name, m.Source)
		}
	}
	return borrowed, nil
}
