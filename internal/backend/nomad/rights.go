package nomad

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Work is what an agent is set up to do in a cluster.
type Work struct {
	// Namespaces are those of its targets. An empty one means the default namespace.
	Namespaces []string
	// Searches is set if it looks for policies in jobs, and Searched limits that to some namespaces.
	Searches bool
	Searched []string
	// StorePath is where it keeps its variables, and "" without --ha.
	StorePath string
}

func (w Work) searchesAll() bool {
	return w.Searches && (len(w.Searched) == 0 || slices.Contains(w.Searched, "*"))
}

func (w Work) searches(namespace string) bool {
	return w.searchesAll() || (w.Searches && slices.Contains(w.Searched, namespace))
}

// MissingRight is a capability that the agent's token lacks in a namespace.
type MissingRight struct {
	Namespace, Right string
	// Effect is what will not work, and Fix is the line to add to the token's ACL policy.
	Effect, Fix string
	// Optional is set if the agent can do all that it was told to without the right.
	Optional bool
}

// MissingRights compares the agent's own ACL policies with what the work needs. It only reads.
func (b *Backend) MissingRights(ctx context.Context, work Work) ([]MissingRight, error) {
	if len(work.Namespaces) == 0 && !work.Searches && work.StorePath == "" {
		return nil, nil
	}
	acl, err := b.ownACL(ctx)
	if err != nil {
		return nil, err
	}
	return b.missingFrom(acl, work), nil
}

func (b *Backend) missingFrom(acl ACL, work Work) (missing []MissingRight) {
	for _, namespace := range b.namespacesOf(acl, work) {
		for _, need := range b.needs(acl, namespace, work.searches(namespace)) {
			if !need.isMet {
				fix := acl.blockThatAdds(namespace, []string{need.capability}, "")
				missing = append(missing, MissingRight{namespace, need.capability, need.effect, fix, need.isOptional})
			}
		}
	}
	if work.StorePath != "" {
		missing = append(missing, b.Store(work.StorePath).missingFrom(acl)...)
	}
	return missing
}

func (b *Backend) namespacesOf(acl ACL, work Work) []string {
	namespaces := slices.Clone(work.Namespaces)
	switch {
	// Nomad hides the policies of a namespace that the token may not search. One in which it may scale is surely meant for it.
	case work.searchesAll():
		namespaces = append(namespaces, slices.DeleteFunc(acl.namedNamespaces(), func(namespace string) bool { return !acl.Allows(namespace, capScaleJob) })...)
		// A search that shows nothing at all fails on the default namespace.
		if len(namespaces) == 0 && len(acl.namespaces) == 0 {
			namespaces = []string{b.namespace}
		}
	case work.Searches:
		namespaces = append(namespaces, work.Searched...)
	}
	for i, namespace := range namespaces {
		namespaces[i] = cmp.Or(namespace, b.namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// need is a capability that hpad uses. It is met by that capability, by a wider one, or by a setting that turns its use off.
type need struct {
	capability        string
	isMet, isOptional bool
	effect            string
}

func (b *Backend) needs(acl ACL, namespace string, searches bool) []need {
	has := func(anyOf ...string) bool { return acl.Allows(namespace, anyOf...) }
	listing := need{capability: capListJobs, isMet: has(capListJobs), effect: "the policies inside its jobs are not found"}
	if !searches || (has(capListScalingPolicies) && has(capReadScalingPolicy)) {
		listing.isOptional = true
		listing.effect = "each sync reads its job again, which costs Nomad more"
	}
	const sinceWhen = " (before Nomad 1.11.2, that takes submit-job)"
	neverBypasses := b.bypass != nil && !*b.bypass
	return []need{
		listing,
		{capability: capReadJob, isMet: acl.MayRead(namespace), effect: "no job can be observed or scaled"},
		{capability: capScaleJob, isMet: acl.MayScale(namespace), effect: "every scale fails"},
		{
			capability: capTagJobVersion, isMet: has(capTagJobVersion, capSubmitJob) || b.keptReleases() == 0, isOptional: b.tagReleases == nil,
			effect: "releases are not tagged, and scales push them out of the rollback history" + sinceWhen,
		},
		{
			capability: capFailDeployment, isMet: acl.bypassRights(namespace).fail || neverBypasses, isOptional: true,
			effect: "no scale gets past a stuck deployment of an earlier scale" + sinceWhen,
		},
		{
			capability: capSubmitJob, isMet: acl.bypassRights(namespace).register || !value(b.bypass),
			effect: "a scale-up fails during the deployment of an earlier scale, because nomad.bypass_deployments is true",
		},
	}
}

// missingFrom asks about the lock and about a record, since a policy may treat their paths differently. To read includes to list.
func (s *Store) missingFrom(acl ACL) (missing []MissingRight) {
	record := s.recordsPath() + "any"
	for _, need := range []struct {
		capability string
		paths      []string
		effect     string
	}{
		{"read", []string{s.lockPath(), record}, "no agent can lead, and nothing is scaled"},
		{"write", []string{s.lockPath(), record}, "no agent can lead or store its state"},
		{"destroy", []string{record}, "the record of a removed policy cannot be deleted, which holds back every scale-down"},
	} {
		denied := slices.IndexFunc(need.paths, func(path string) bool { return !acl.AllowsVariable(s.namespace, path, need.capability) })
		if denied < 0 {
			continue
		}
		missing = append(missing, MissingRight{
			Namespace: s.namespace, Right: fmt.Sprintf("%s on the variables %s/*", need.capability, s.root), Effect: need.effect,
			Fix: acl.blockThatAdds(s.namespace, nil, acl.variablesThatAdd(s.namespace, need.paths[denied], s.root+"/*", need.capability)),
		})
	}
	return missing
}

// usedCapabilities are those that hpad can make use of in a namespace.
var usedCapabilities = []string{
	capListJobs, capReadJob, capScaleJob, capSubmitJob, capTagJobVersion, capFailDeployment,
	capPlanJob, capRegisterJob, capListScalingPolicies, capReadScalingPolicy,
}

// blockThatAdds writes a namespace block on one line. Such a block hides every pattern that matches
// the namespace, so it repeats what the agent has from the pattern that applies today.
func (a ACL) blockThatAdds(namespace string, capabilities []string, variables string) string {
	label := a.namespaces.labelFor(namespace)
	if label != namespace {
		held := slices.DeleteFunc(slices.Clone(usedCapabilities), func(capability string) bool { return !a.Allows(namespace, capability) })
		capabilities = append(held, capabilities...)
	}
	var body []string
	if len(capabilities) > 0 {
		body = append(body, capabilityList(capabilities))
	}
	if variables != "" {
		body = append(body, variables)
	}
	block := fmt.Sprintf("namespace %q { %s }", namespace, strings.Join(body, " "))
	if slices.Contains(a.namespaces[namespace], capDeny) && len(capabilities) > 0 {
		block += " # and remove the deny of this namespace"
	}
	return block
}

// variablesThatAdd writes a variables block that allows more on a path. It adds to the block that applies to
// the path today if that one is narrower than the pattern, since the narrower one would go on to decide.
func (a ACL) variablesThatAdd(namespace, path, pattern, capability string) string {
	capabilities := []string{capability}
	label := a.variables.labelFor(variableLabel(namespace, path))
	if own, isOwn := strings.CutPrefix(label, variableLabel(namespace, "")); isOwn && len(own) >= len(pattern) {
		pattern = own
	} else {
		held := slices.DeleteFunc([]string{"read", "write", "destroy"}, func(other string) bool { return !a.AllowsVariable(namespace, path, other) })
		capabilities = append(held, capabilities...)
	}
	return fmt.Sprintf("variables { path %q { %s } }", pattern, capabilityList(capabilities))
}

func capabilityList(capabilities []string) string {
	quoted := make([]string, len(capabilities))
	for i, capability := range capabilities {
		quoted[i] = strconv.Quote(capability)
	}
	return "capabilities = [" + strings.Join(quoted, ", ") + "]"
}
