package driver

import (
	"maps"
	"slices"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

// Place is one namespace's share of a problem. [status.Problem] documents the fields.
type Place struct {
	Namespace string
	Policies  []string
	Scope     status.Scope
}

// Problem returns a problem in the place.
func (p Place) Problem(subject, reason, message string) status.Problem {
	return status.Problem{Namespace: p.Namespace, Subject: subject, Reason: reason, Message: message, Policies: p.Policies, Scope: p.Scope}
}

// NamespaceOf returns the place of all targets of one kind in a namespace.
func NamespaceOf(kind, namespace string) Place {
	return Place{Namespace: namespace, Scope: status.Scope{Kind: kind, Namespace: namespace}}
}

// PlacesOf groups the policies of one file or workload by their namespaces.
// They share their mistakes, so a place has a scope only if all of them have the same one.
func PlacesOf(policies ...manifest.Outline) []Place {
	names := map[string][]string{}
	scopes := map[status.Scope]bool{}
	var scope status.Scope
	for _, policy := range policies {
		namespace := policy.Key().Namespace
		names[namespace] = append(names[namespace], policy.Name)
		scope = status.Scope{Kind: policy.Kind, Namespace: policy.Namespace}
		scopes[scope] = true
	}
	if len(scopes) > 1 {
		scope = status.Scope{}
	}
	var places []Place
	for _, namespace := range slices.Sorted(maps.Keys(names)) {
		slices.Sort(names[namespace])
		places = append(places, Place{namespace, slices.Compact(names[namespace]), scope})
	}
	return places
}
