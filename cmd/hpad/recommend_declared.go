package main

import (
	"cmp"
	"context"
	"slices"

	"hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
)

// declared reads the labels and limits of a Compose service's newest container. Other kinds have none to tell.
func (d *drivers) declared(ctx context.Context, id driver.ID) (declared sizing.Declared, err error) {
	if id.Kind != manifest.ComposeService {
		return declared, nil
	}
	engine, err := d.docker()
	if err != nil {
		return declared, err
	}
	project, service := manifest.SplitName(id.Name)
	containers, err := engine.Containers(ctx, docker.ServiceID{Project: project, Service: service})
	if err != nil || len(containers) == 0 {
		return declared, err
	}
	newest := slices.MaxFunc(containers, func(a, b docker.Container) int { return a.CreatedAt().Compare(b.CreatedAt()) })
	for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
		if _, labelled := newest.Config.Labels[manifest.RequestLabel+string(resource)]; labelled {
			declared.Labelled = append(declared.Labelled, resource)
		}
	}
	const defaultPeriod = 100_000
	host := newest.HostConfig
	cores := max(float64(host.NanoCPUs)/1e9, float64(host.CPUQuota)/float64(cmp.Or(host.CPUPeriod, defaultPeriod)))
	declared.Limits = scaler.Resources{scaler.CPU: quantity.Round(cores), scaler.Memory: quantity.Round(float64(host.Memory))}
	return declared, nil
}
