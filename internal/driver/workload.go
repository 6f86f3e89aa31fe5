// Package driver is what joins the agent to drivers that it does not know.
package driver

import (
	"cmp"
	"context"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/sources"
	"hpad/targets"
)

// ID is a target once its name is resolved. Policies that have the same one would fight.
type ID struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ID) String() string {
	if id.Namespace == "" || id.Namespace == manifest.DefaultNamespace {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Name + " in " + id.Namespace
}

// Workload is a policy's target, and a source for each of its metrics in order.
type Workload struct {
	Target  targets.Target
	Sources []sources.Source
	// Usage is the source of CPU and memory, whether or not a metric needs it.
	Usage sources.Source
}

// Drivers finds and opens workloads.
type Drivers interface {
	// Resolve works out which workload a policy names. It changes nothing.
	Resolve(ctx context.Context, hpa manifest.HPA) (ID, error)
	// Open makes no call to a server. The workload lets go of what it holds when life ends.
	// Past is what earlier syncs of the same target left, perhaps in another agent.
	Open(life context.Context, id ID, hpa manifest.HPA, past state.Progress, listener Listener) (Workload, error)
}

// Listener hears what happens to a workload.
type Listener interface {
	// Departing returns once it has tried to store all of the target's departures. Only Maintain and Scale may call it.
	Departing(ctx context.Context, departures []state.Departure)
	// Wake says that a target which was busy may no longer be. It never blocks, nor does Warn.
	Wake()
	// Warn reports something that went wrong once, in the background.
	Warn(reason, message string)
}

// ForcedKill is the reason of the warning that a replica outlasted its grace period.
const ForcedKill = "ForcedKill"

// Backend names the kind of server that a target is on. It is "unresolved" for the zero ID.
func (id ID) Backend() string {
	return cmp.Or(map[string]string{
		"": "unresolved", manifest.NomadGroup: "nomad", manifest.ComposeService: "docker", manifest.SwarmService: "docker", manifest.Process: "process",
	}[id.Kind], "plugin")
}

// BackendOf names where one of the target's metrics is read from: by its source, if it has one.
func (id ID) BackendOf(metric manifest.Metric) string {
	if custom := metric.Custom(); custom != nil {
		return cmp.Or(custom.Metric.Source, "prometheus")
	}
	return id.Backend()
}
