package compose

import (
	"context"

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
	newest := newestOf(containers)
	for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
		if _, labelled := newest.Config.Labels[manifest.RequestLabel+string(resource)]; labelled {
			declared.Labelled = append(declared.Labelled, resource)
		}
	}
	host := newest.HostConfig
	declared.Limits = scaler.Resources{scaler.CPU: cpuLimit(host), scaler.Memory: quantity.Round(float64(host.Memory))}
	return declared, nil
}
