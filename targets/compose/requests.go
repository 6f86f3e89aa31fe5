package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	backend "hpad/internal/backend/docker"
	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/targets"
)

// requests returns what each replica requests, with a note on the origin of each request that the policy needs.
func (s *service) requests(needed []scaler.Resource) (amounts scaler.Resources, notes []targets.Note) {
	amounts = scaler.Resources{}
	for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
		request := s.requestOf(resource)
		if request.Err == nil && request.Amount > 0 {
			amounts[resource] = request.Amount
		}
		if slices.Contains(needed, resource) {
			notes = append(notes, request.Note(resource, "the label "+manifest.RequestLabel+string(resource)))
		}
	}
	return amounts, notes
}

// requestOf tries the label, then the reservation, and then the limit.
// A setting that cannot be read ends the search, since the next one is larger and would understate the load.
func (s *service) requestOf(resource scaler.Resource) backend.Request {
	host := s.template.HostConfig
	reservation := backend.Request{Origin: "the memory reservation", Amount: quantity.Round(float64(host.MemoryReservation))}
	limit := backend.Request{Origin: "the memory limit", Amount: quantity.Round(float64(host.Memory))}
	if resource == scaler.CPU {
		reservation = s.cpuReservation()
		limit = backend.Request{Origin: "the CPU limit", Amount: cpuLimit(host)}
	}
	for _, request := range []backend.Request{s.labelledRequest(resource), reservation, limit} {
		if request.Err != nil || request.Amount > 0 {
			return request
		}
	}
	return backend.Request{}
}

// cpuReservation comes from the project's files, since Compose does not pass it on to the engine.
func (s *service) cpuReservation() backend.Request {
	declared := s.definition.CPUReservation
	request := backend.Request{
		Origin: "deploy.resources.reservations.cpus",
		Amount: quantity.Round(float64(declared.Value)),
		Err:    cmp.Or(s.filesErr, declared.Err),
	}
	if len(declared.Defaulted) > 0 {
		request.Origin += fmt.Sprintf(", by the default for ${%s}: if the service was started with another value, set that in the project's .env file", declared.Defaulted[0])
	}
	return request
}

// cpuLimit reads either of the two ways to limit a container's CPU. The engine refuses a container that has both.
func cpuLimit(host *container.HostConfig) scaler.Milli {
	if host.CPUQuota > 0 {
		const defaultPeriod = 100_000
		return quantity.Round(float64(host.CPUQuota) / float64(cmp.Or(host.CPUPeriod, defaultPeriod)))
	}
	return quantity.Round(float64(host.NanoCPUs) / 1e9)
}

func (s *service) labelledRequest(resource scaler.Resource) backend.Request {
	label := manifest.RequestLabel + string(resource)
	text, present := s.template.Config.Labels[label]
	if !present {
		return backend.Request{}
	}
	amount, err := quantity.Parse(text)
	request := backend.Request{Origin: "the label " + label, Amount: amount.Milli()}
	switch {
	case err != nil:
		request.Err = fmt.Errorf("%s: %w", request.Origin, err)
	case request.Amount <= 0:
		request.Err = fmt.Errorf("%s must be above 0", request.Origin)
	// In a Compose file 256m is megabytes, but as a quantity it is a quarter of a byte.
	case resource == scaler.Memory && strings.HasSuffix(text, "m"):
		request.Err = fmt.Errorf("%s is %s, which means thousandths of a byte: write %sMi", request.Origin, text, strings.TrimSuffix(text, "m"))
	}
	return request
}
