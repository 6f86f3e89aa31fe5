package swarm

import (
	"cmp"
	"fmt"

	"github.com/docker/docker/api/types/swarm"

	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/targets"
)

// requests has one container, which has the service's name.
func requests(name string, spec swarm.TaskSpec) map[string]scaler.Resources {
	amounts := scaler.Resources{}
	for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
		if amount, origin := request(spec, resource); origin != "" {
			amounts[resource] = amount
		}
	}
	return map[string]scaler.Resources{name: amounts}
}

// request returns no origin if there is neither a reservation nor a limit.
func request(spec swarm.TaskSpec, resource scaler.Resource) (amount scaler.Milli, origin string) {
	reserved, limit := resourcesOf(spec)
	reservation := float64(reserved.MemoryBytes)
	most := float64(limit.MemoryBytes)
	if resource == scaler.CPU {
		reservation = float64(reserved.NanoCPUs) / 1e9
		most = float64(limit.NanoCPUs) / 1e9
	}
	switch {
	case reservation > 0:
		return quantity.Round(reservation), "the reservation"
	case most > 0:
		return quantity.Round(most), "the limit"
	}
	return 0, ""
}

func resourcesOf(spec swarm.TaskSpec) (swarm.Resources, swarm.Limit) {
	given := cmp.Or(spec.Resources, &swarm.ResourceRequirements{})
	return *cmp.Or(given.Reservations, &swarm.Resources{}), *cmp.Or(given.Limits, &swarm.Limit{})
}

// requestNotes say where each request came from.
func requestNotes(spec swarm.TaskSpec, measured []scaler.Resource) (notes []targets.Note) {
	for _, resource := range measured {
		note := targets.Note{Reason: map[scaler.Resource]string{scaler.CPU: "CPURequest", scaler.Memory: "MemoryRequest"}[resource]}
		if amount, origin := request(spec, resource); origin != "" {
			metric := scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource)}
			note.Message = fmt.Sprintf("the %s request is %s, from %s", resource, metric.Format(amount), origin)
		} else {
			note.Warning = true
			note.Message = fmt.Sprintf("there is no %s request; a utilization target needs one, from deploy.resources.reservations or --reserve-%[1]s", resource)
		}
		notes = append(notes, note)
	}
	return notes
}
