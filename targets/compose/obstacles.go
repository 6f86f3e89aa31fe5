package compose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-connections/nat"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
	"hpad/targets"
)

// obstacle is a setting that only so many containers can have at once.
type obstacle struct {
	most         int
	setting, fix string
}

const thenUp = ", then run `docker compose up -d`"

// tightestObstacle finds what would make the engine refuse a clone, or make one do harm, before we try one.
func (s *service) tightestObstacle() (obstacle, bool) {
	var found []obstacle
	c := s.template
	if _, numbered := namePrefix(c); s.definition.HasContainerName || !numbered {
		found = append(found, obstacle{1, "container_name", "remove it" + thenUp})
	}
	for _, port := range slices.Sorted(maps.Keys(c.HostConfig.PortBindings)) {
		for _, binding := range c.HostConfig.PortBindings[port] {
			if first, last, err := nat.ParsePortRangeToInt(binding.HostPort); err == nil && first > 0 {
				found = append(found, obstacle{last - first + 1, "the fixed host port " + binding.HostPort,
					fmt.Sprintf("publish %q without a host port or with a wider range, or put a proxy in front", port.Port()) + thenUp})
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
	if s.sharedData != "" {
		found = append(found, obstacle{1, s.sharedData, backend.SharingFix})
	}
	if len(found) == 0 {
		return obstacle{}, false
	}
	return slices.MinFunc(found, func(a, b obstacle) int { return a.most - b.most }), true
}

func fixedAddress(network string) obstacle {
	return obstacle{1, "the fixed address in network " + network, "remove ipv4_address and ipv6_address" + thenUp}
}

// sharedMounts returns where the template has a writable mount that a clone would share with it.
func (s *service) sharedMounts() (shared []string) {
	host := s.template.HostConfig
	for _, m := range s.template.Mounts {
		isAnonymous := s.isInherited(mount.Mount{Type: m.Type, Source: m.Name})
		mayBeAnothers := len(host.VolumesFrom) > 0 && !slices.ContainsFunc(host.Mounts, func(own mount.Mount) bool { return own.Target == m.Destination })
		if m.RW && m.Type != mount.TypeTmpfs && (!isAnonymous || mayBeAnothers) {
			shared = append(shared, m.Destination)
		}
	}
	return shared
}

// forbidden says why the service's owner wants it left alone, and "" if nothing says so.
func (s *service) forbidden() string {
	for _, c := range s.all {
		if why := backend.Forbids(c.Config.Labels); why != "" {
			return why
		}
	}
	return ""
}

func (o obstacle) String() string {
	return fmt.Sprintf("%s allows no more than %d of the service's containers: %s", o.setting, o.most, o.fix)
}

// bounds never lie below the containers that are up: those prove that the obstacle is not what it seems.
func (s *service) bounds() *scaler.Bounds {
	o, found := s.tightestObstacle()
	if !found {
		return nil
	}
	up := slices.DeleteFunc(slices.Clone(s.members), func(c backend.Container) bool { return !c.Up() })
	return &scaler.Bounds{Max: max(o.most, len(up)), Origin: o.setting}
}

func (s *service) warnings() []targets.Note {
	var notes []targets.Note
	if o, found := s.tightestObstacle(); found {
		notes = append(notes, targets.Note{Reason: "CannotClone", Warning: o.most == 1, Message: o.String()})
	}
	if s.drainErr != nil {
		notes = append(notes, targets.Note{Reason: "InvalidDrain", Warning: true, Message: s.drainErr.Error()})
	}
	switch err, doubt := s.definition.Err(), s.mayDiffer(); {
	case doubt != nil:
		notes = append(notes, targets.Note{Reason: "ComposeFiles", Warning: true, Message: "no replica is added, since it may differ from its service: " + doubt.Error()})
	case s.unreadable != nil:
		notes = append(notes, targets.Note{Reason: "ComposeFiles", Warning: true,
			Message: fmt.Sprintf("%v, so no pre_stop hook is run, and no count is restored after a deploy; let hpad read the files at that path", s.unreadable)})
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
