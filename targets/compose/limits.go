package compose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

// replicaLimit is a setting that only a limited number of containers can have at once, such as a fixed host port.
type replicaLimit struct {
	maxReplicas  int
	setting, fix string
	// key is the setting's key in a Compose file, and value is the port, the network or the path that it is about.
	key, value string
}

const thenUp = ", then run `docker compose up -d`"

// lowestLimit returns the setting that allows the fewest containers. Beyond that number
// the engine would refuse a clone, or the clone would do harm.
func (s *service) lowestLimit() (replicaLimit, bool) {
	found := s.limits()
	if len(found) == 0 {
		return replicaLimit{}, false
	}
	return slices.MinFunc(found, func(a, b replicaLimit) int { return a.maxReplicas - b.maxReplicas }), true
}

func (s *service) limits() (found []replicaLimit) {
	c := s.template
	if _, numbered := namePrefix(c); s.definition.HasContainerName || !numbered {
		found = append(found, replicaLimit{1, "container_name", "remove it" + thenUp, "container_name", ""})
	}
	for _, port := range slices.Sorted(maps.Keys(c.HostConfig.PortBindings)) {
		for _, binding := range c.HostConfig.PortBindings[port] {
			if first, last, err := nat.ParsePortRangeToInt(binding.HostPort); err == nil && first > 0 {
				found = append(found, replicaLimit{last - first + 1, "the fixed host port " + binding.HostPort,
					fmt.Sprintf("publish %q without a host port or with a wider range, or put a proxy in front", port.Port()) + thenUp, "ports", binding.HostPort})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		if fixed := c.NetworkSettings.Networks[name].IPAMConfig; fixed != nil && fixed.IPv4Address+fixed.IPv6Address != "" {
			found = append(found, fixedAddress(name))
		}
	}
	if name := s.definition.Hidden.FixedAddressIn; name != "" && c.OnPodman() {
		found = append(found, fixedAddress(name))
	}
	for _, target := range slices.Sorted(slices.Values(s.sharedMounts)) {
		if data := backend.SharedData([]string{target}, c.Config.Volumes); data != "" {
			found = append(found, replicaLimit{1, data, backend.SharingFix, "volumes", target})
		}
	}
	return found
}

func fixedAddress(network string) replicaLimit {
	return replicaLimit{1, "the fixed address in network " + network, "remove ipv4_address and ipv6_address" + thenUp, "networks", network}
}

// sharedMounts returns where the template has a writable mount that a clone would share with it.
// An anonymous volume is shared only if it comes from another container, through volumes_from.
func (t *target) sharedMounts(ctx context.Context, s *service) (shared []string) {
	borrowed, err := t.engine.BorrowedMounts(ctx, s.template.HostConfig.VolumesFrom)
	for _, m := range s.template.Mounts {
		isAnonymous := s.isInherited(mount.Mount{Type: m.Type, Source: m.Name})
		mayBeAnothers := err != nil || borrowed[m.Destination] == m.Name
		if m.RW && m.Type != mount.TypeTmpfs && (!isAnonymous || mayBeAnothers) {
			shared = append(shared, m.Destination)
		}
	}
	return shared
}

// forbidden says which label forbids scaling the service, and returns "" if none does.
func (s *service) forbidden() string {
	for _, c := range s.all {
		if why := backend.Forbids(c.Config.Labels); why != "" {
			return why
		}
	}
	return ""
}

func (limit replicaLimit) String() string {
	return fmt.Sprintf("%s allows no more than %d of the service's containers: %s", limit.setting, limit.maxReplicas, limit.fix)
}

// bounds never returns a maximum below the number of running containers, since those show that the limit is higher than it seems.
func (s *service) bounds() *scaler.Bounds {
	limit, found := s.lowestLimit()
	if !found {
		return nil
	}
	up := slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool { return !c.Up() })
	return &scaler.Bounds{Max: max(limit.maxReplicas, len(up)), Origin: limit.setting}
}

func (s *service) warnings() []targets.Note {
	var notes []targets.Note
	if limit, found := s.lowestLimit(); found {
		notes = append(notes, targets.Note{Reason: "CannotClone", Warning: limit.maxReplicas == 1, Message: limit.String()})
	}
	if s.drainErr != nil {
		notes = append(notes, targets.Note{Reason: "InvalidDrain", Warning: true, Message: s.drainErr.Error()})
	}
	switch err, mismatch := s.definition.Err(), s.cloneMismatch(); {
	case mismatch != nil:
		notes = append(notes, targets.Note{Reason: "ComposeFiles", Warning: true, Message: "no replica is added, since it may differ from its service: " + mismatch.Error()})
	case s.filesErr != nil:
		notes = append(notes, targets.Note{Reason: "ComposeFiles", Warning: true,
			Message: fmt.Sprintf("%v, so no pre_stop hook is run, and no count is restored after a deploy; let hpad read the files at that path", s.filesErr)})
	case err != nil:
		notes = append(notes, targets.Note{Reason: "ComposeFiles", Warning: true, Message: err.Error()})
	}
	return notes
}

// namePrefix returns "shop-web-" for a container that Compose named itself. Older releases used "_".
func namePrefix(c backend.Container) (string, bool) {
	labels := c.Config.Labels
	for _, separator := range []string{"-", "_"} {
		prefix := labels[backend.ProjectLabel] + separator + labels[backend.ServiceLabel] + separator
		if finalName(c) == prefix+labels[backend.NumberLabel] {
			return prefix, true
		}
	}
	return "", false
}
