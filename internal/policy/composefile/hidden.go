package composefile

import (
	"cmp"
	"fmt"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/transform"
	"github.com/compose-spec/compose-go/v2/types"
)

// Hidden holds the settings that Podman applies, but leaves out when it describes a container. Docker shows them all.
type Hidden struct {
	Sysctls           types.Mapping
	LogOptions        types.Options
	Devices           []types.DeviceMapping
	DeviceCgroupRules []string
	UsernsMode        string
	// Err says why one of the settings above cannot be known.
	Err error

	// Ports tell a host port that Podman chose from one that was asked for.
	Ports Part[[]types.ServicePortConfig]
	// FixedAddressIn names a network in which the service has an address of its own.
	FixedAddressIn string
	// Uncopyable names a setting that hpad cannot give a clone on Podman, if the service has one.
	Uncopyable string
}

func (p *Project) hidden(v Variables, service string) Hidden {
	sysctls := part[types.Mapping](p, v, service, "sysctls").requireCertain("sysctls")
	logOptions := part[types.Options](p, v, service, "logging", "options").requireCertain("logging")
	devices := parsedPart[types.DeviceMapping](p, v, service, "devices").requireCertain("devices")
	rules := part[[]string](p, v, service, "device_cgroup_rules").requireCertain("device_cgroup_rules")
	userns := part[string](p, v, service, "userns_mode").requireCertain("userns_mode")
	h := Hidden{
		Sysctls: sysctls.Value, LogOptions: logOptions.Value, Devices: devices.Value, DeviceCgroupRules: rules.Value, UsernsMode: userns.Value,
		Err:   cmp.Or(sysctls.Err, logOptions.Err, devices.Err, rules.Err, userns.Err),
		Ports: parsedPart[types.ServicePortConfig](p, v, service, "ports"),
	}

	settings, _ := p.find("services", service).(model)
	networks, _ := settings["networks"].(model)
	for name, network := range networks {
		if keys, _ := network.(model); keys["ipv4_address"] != nil || keys["ipv6_address"] != nil {
			h.FixedAddressIn = max(h.FixedAddressIn, name)
		}
	}
	for _, key := range []string{"gpus", "mac_address", "storage_opt"} {
		if settings[key] != nil {
			h.Uncopyable = key
		}
	}
	if p.find("services", service, "deploy", "resources", "reservations", "devices") != nil {
		h.Uncopyable = "deploy.resources.reservations.devices"
	}
	return h
}

// parsedPart decodes one of the lists in shortForms, whose texts can be parsed now that their variables are filled in.
func parsedPart[T any](p *Project, v Variables, service, key string) Part[[]T] {
	entries := part[[]any](p, v, service, key)
	parsed := Part[[]T]{Err: entries.Err, Defaulted: entries.Defaulted}
	if len(entries.Value) == 0 {
		return parsed
	}
	for i, entry := range entries.Value {
		if keys, _ := entry.(model); len(keys) == 1 && keys["target"] != nil {
			entries.Value[i] = fmt.Sprint(keys["target"])
		}
	}
	settings := model{key: entries.Value}
	if _, parsed.Err = transform.Canonical(model{"services": model{service: settings}}, false); parsed.Err == nil {
		parsed.Err = loader.Transform(settings[key], &parsed.Value)
	}
	if parsed.Err != nil {
		parsed.Err = fmt.Errorf("%s: %w", key, parsed.Err)
	}
	return parsed
}
