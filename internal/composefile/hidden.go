package composefile

import (
	"cmp"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
)

// Hidden are the settings of a service that Podman applies, and does not show of a container. Docker shows them all.
type Hidden struct {
	Sysctls           types.Mapping
	LogOptions        types.Options
	Devices           []types.DeviceMapping
	DeviceCgroupRules []string
	UsernsMode        string
	// Err is why one of those cannot be known.
	Err error

	// Ports tell a host port that Podman chose from one that was asked for.
	Ports Part[[]types.ServicePortConfig]
	// FixedAddressIn names a network in which the service has an address of its own.
	FixedAddressIn string
	// Uncopyable names a setting that hpad cannot give a clone on Podman, if the service has one.
	Uncopyable string
}

func (p *Project) hidden(v Variables, service string) Hidden {
	sysctls := part[types.Mapping](p, v, service, "sysctls").certain("sysctls")
	logOptions := part[types.Options](p, v, service, "logging", "options").certain("logging")
	devices := part[[]types.DeviceMapping](p, v, service, "devices").certain("devices")
	rules := part[[]string](p, v, service, "device_cgroup_rules").certain("device_cgroup_rules")
	userns := part[string](p, v, service, "userns_mode").certain("userns_mode")
	h := Hidden{
		Sysctls: sysctls.Value, LogOptions: logOptions.Value, Devices: devices.Value, DeviceCgroupRules: rules.Value, UsernsMode: userns.Value,
		Err:   cmp.Or(sysctls.Err, logOptions.Err, devices.Err, rules.Err, userns.Err),
		Ports: p.ports(v, service),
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

// ports finishes what the loader began: it leaves a list in the short form if that has a variable.
func (p *Project) ports(v Variables, service string) (ports Part[[]types.ServicePortConfig]) {
	entries := part[[]any](p, v, service, "ports")
	ports.Err = entries.Err
	for _, entry := range entries.Value {
		var parsed []types.ServicePortConfig
		var err error
		if short, isShort := entry.(string); isShort {
			parsed, err = types.ParsePortConfig(short)
		} else {
			err = loader.Transform([]any{entry}, &parsed)
		}
		ports.Value = append(ports.Value, parsed...)
		ports.Err = cmp.Or(ports.Err, err)
	}
	return ports
}
