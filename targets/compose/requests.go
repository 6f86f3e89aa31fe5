package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hpad/internal/policy/manifest"
	"hpad/internal/quantity"
	"hpad/scaler"
	"hpad/targets"
)

// candidate is one place that a request can come from.
type candidate struct {
	origin string
	amount scaler.Milli
	err    error
}

// requests returns what each replica requests, with a note on where each amount came from.
// A place that cannot be read ends the search. The next one is larger, and would understate the load.
func (s *service) requests(needed []scaler.Resource) (scaler.Resources, []targets.Note) {
	host := s.template.HostConfig
	reservation := s.definition.CPUReservation
	if s.unreadable != nil {
		reservation.Err = s.unreadable
	}
	limit := float64(host.NanoCPUs) / 1e9
	if host.CPUQuota > 0 {
		const defaultPeriod = 100_000
		limit = float64(host.CPUQuota) / float64(cmp.Or(host.CPUPeriod, defaultPeriod))
	}

	reserved := candidate{"deploy.resources.reservations.cpus", quantity.Round(float64(reservation.Value)), reservation.Err}
	if len(reservation.Defaulted) > 0 {
		reserved.origin += fmt.Sprintf(", by the default for ${%s}: if the service was started with another value, set that in the project's .env file", reservation.Defaulted[0])
	}

	requests := scaler.Resources{}
	cpu := s.choose(requests, scaler.CPU, "CPURequest", reserved, candidate{"the CPU limit", quantity.Round(limit), nil})
	memory := s.choose(requests, scaler.Memory, "MemoryRequest",
		candidate{"the memory reservation", quantity.Round(float64(host.MemoryReservation)), nil},
		candidate{"the memory limit", quantity.Round(float64(host.Memory)), nil})
	var notes []targets.Note
	if slices.Contains(needed, scaler.CPU) {
		notes = append(notes, cpu)
	}
	if slices.Contains(needed, scaler.Memory) {
		notes = append(notes, memory)
	}
	return requests, notes
}

func (s *service) choose(requests scaler.Resources, resource scaler.Resource, reason string, reservation, limit candidate) targets.Note {
	label := manifest.RequestLabel + string(resource)
	metric := scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource)}
	for _, c := range []candidate{s.labelled(label), reservation, limit} {
		if c.err != nil {
			return targets.Note{Reason: reason, Warning: true,
				Message: fmt.Sprintf("the %s request is unknown: %v; fix that, or give the request in the label %s", resource, c.err, label)}
		}
		if c.amount > 0 {
			requests[resource] = c.amount
			return targets.Note{Reason: reason, Message: fmt.Sprintf("the %s request is %s, from %s", resource, metric.Format(c.amount), c.origin)}
		}
	}
	return targets.Note{Reason: reason, Warning: true,
		Message: fmt.Sprintf("there is no %s request; a utilization target needs one, from deploy.resources.reservations or the label %s", resource, label)}
}

func (s *service) labelled(label string) candidate {
	c := candidate{origin: "the label " + label}
	text, present := s.template.Config.Labels[label]
	if !present {
		return c
	}
	amount, err := quantity.Parse(text)
	switch c.amount = amount.Milli(); {
	case err != nil:
		c.err = fmt.Errorf("%s: %w", c.origin, err)
	case c.amount <= 0:
		c.err = fmt.Errorf("%s must be above 0", c.origin)
	// In a Compose file 256m is megabytes, and in a quantity it is a quarter of a byte.
	case label == manifest.RequestLabel+string(scaler.Memory) && strings.HasSuffix(text, "m"):
		c.err = fmt.Errorf("%s is %s, which means thousandths of a byte: write %sMi", c.origin, text, strings.TrimSuffix(text, "m"))
	}
	return c
}
