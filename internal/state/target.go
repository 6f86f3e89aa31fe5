package state

import "hpad/internal/policy/manifest"

// Target is the workload that a policy resolved to. Two policies that have the same one would fight.
type Target struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (t Target) String() string {
	if t.Namespace == "" || t.Namespace == manifest.DefaultNamespace {
		return t.Kind + "/" + t.Name
	}
	return t.Kind + "/" + t.Name + " in " + t.Namespace
}
