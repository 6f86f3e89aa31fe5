package compose

import (
	"cmp"
	"context"
	"slices"

	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/internal/state"
	"hpad/scaler"
)

// Declared reads the labels and limits of the service's newest container.
func (d *composeDriver) Declared(ctx context.Context, target state.Target) (declared sizing.Declared, err error) {
	engine, err := d.docker.Engine()
	if err != nil {
		return declared, err
	}
	containers, err := engine.Containers(ctx, serviceIDOf(target))
	if err != nil || len(containers) == 0 {
		return declared, err
	}
	newest := slices.MaxFunc(containers, func(a, b backend.Container) int { return a.CreatedAt().Compare(b.CreatedAt()) })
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
