package swarm

import (
	"cmp"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/targets"
)

// requests returns what a task requests. A task has one container, which is named after the service.
func requests(name string, spec swarm.TaskSpec) map[string]scaler.Resources {
	amounts := scaler.Resources{}
	for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
		if request := requestOf(spec, resource); request.Origin != "" {
			amounts[resource] = request.Amount
		}
	}
	return map[string]scaler.Resources{name: amounts}
}

// requestOf prefers the reservation to the limit.
func requestOf(spec swarm.TaskSpec, resource scaler.Resource) backend.Request {
	reserved, limit := resourcesOf(spec)
	reservation := float64(reserved.MemoryBytes)
	ceiling := float64(limit.MemoryBytes)
	if resource == scaler.CPU {
		reservation = float64(reserved.NanoCPUs) / 1e9
		ceiling = float64(limit.NanoCPUs) / 1e9
	}
	switch {
	case reservation > 0:
		return backend.Request{Amount: quantity.Round(reservation), Origin: "the reservation"}
	case ceiling > 0:
		return backend.Request{Amount: quantity.Round(ceiling), Origin: "the limit"}
	}
	return backend.Request{}
}

func resourcesOf(spec swarm.TaskSpec) (swarm.Resources, swarm.Limit) {
	given := cmp.Or(spec.Resources, &swarm.ResourceRequirements{})
	return *cmp.Or(given.Reservations, &swarm.Resources{}), *cmp.Or(given.Limits, &swarm.Limit{})
}

// requestNotes says where each request comes from.
func requestNotes(spec swarm.TaskSpec, measured []scaler.Resource) (notes []targets.Note) {
	for _, resource := range measured {
		notes = append(notes, requestOf(spec, resource).Note(resource, "--reserve-"+string(resource)))
	}
	return notes
}
