package docker

import (
	"fmt"

	"hpad/scaler"
	"hpad/targets"
)

// Request is how much of a resource one replica requests. A utilization target is a percentage of it.
type Request struct {
	Amount scaler.Milli
	// Origin names the setting that the amount comes from. It is empty if the service has no such setting.
	Origin string
	// Err is set if that setting cannot be read.
	Err error
}

var requestReasons = map[scaler.Resource]string{scaler.CPU: "CPURequest", scaler.Memory: "MemoryRequest"}

// Note tells the operator where the request comes from, or warns that there is none.
// Alternative names the place other than deploy.resources.reservations where the operator can set one.
func (r Request) Note(resource scaler.Resource, alternative string) targets.Note {
	note := targets.Note{Reason: requestReasons[resource], Warning: r.Err != nil || r.Origin == ""}
	switch {
	case r.Err != nil:
		note.Message = fmt.Sprintf("the %s request is unknown: %v; fix that, or give the request in %s", resource, r.Err, alternative)
	case r.Origin == "":
		note.Message = fmt.Sprintf("there is no %s request; a utilization target needs one, from deploy.resources.reservations or %s", resource, alternative)
	default:
		metric := scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource)}
		note.Message = fmt.Sprintf("the %s request is %s, from %s", resource, metric.Format(r.Amount), r.Origin)
	}
	return note
}
