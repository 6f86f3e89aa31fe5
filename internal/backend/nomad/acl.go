package nomad

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ryanuber/go-glob"
)

// The capabilities that hpad asks about. Nomad has more.
const (
	capDeny                = "deny"
	capListJobs            = "list-jobs"
	capReadJob             = "read-job"
	capScaleJob            = "scale-job"
	capSubmitJob           = "submit-job"
	capTagJobVersion       = "tag-job-version"
	capFailDeployment      = "fail-deployment"
	capPlanJob             = "plan-job"
	capRegisterJob         = "register-job"
	capListScalingPolicies = "list-scaling-policies"
	capReadScalingPolicy   = "read-scaling-policy"
)

// policyRules is an ACL policy as Nomad has parsed it, so a shorthand such as policy = "write" is already a list of capabilities.
type policyRules struct {
	Namespaces []struct {
		Name         string
		Capabilities []string
		Variables    struct {
			Paths []struct {
				PathSpec     string
				Capabilities []string
			}
		}
	}
}

// ACL is what a token may do, by the sum of its policies. Nomad has no call that answers that without doing the deed.
// The zero value allows nothing.
type ACL struct {
	allowsAll bool
	// namespaces is by a name or a pattern, and variables by that of a namespace and that of a path together.
	namespaces, variables rules
}

// rules has the capabilities that all blocks with the same label add up to.
type rules map[string][]string

func newACL(policies []policyRules) ACL {
	acl := ACL{namespaces: rules{}, variables: rules{}}
	for _, policy := range policies {
		for _, block := range policy.Namespaces {
			// A block with no capabilities counts too, since it hides the patterns that match its name.
			acl.namespaces[block.Name] = append(acl.namespaces[block.Name], block.Capabilities...)
			for _, path := range block.Variables.Paths {
				label := variableLabel(block.Name, path.PathSpec)
				acl.variables[label] = append(acl.variables[label], path.Capabilities...)
			}
		}
	}
	return acl
}

func variableLabel(namespace, path string) string { return namespace + "\x00" + path }

// labelFor returns the one label that applies to a name, or "" if none does. That is the name itself, or else the
// matching pattern that spells out the most of it. Of two that spell out as much, Nomad takes the later in the alphabet.
func (r rules) labelFor(name string) (closest string) {
	if _, isExact := r[name]; isExact {
		return name
	}
	longest := math.MinInt
	for pattern := range r {
		length := len(pattern) - strings.Count(pattern, glob.GLOB)
		isCloser := length > longest || (length == longest && pattern > closest)
		if isCloser && glob.Glob(pattern, name) {
			closest = pattern
			longest = length
		}
	}
	return closest
}

// Allows reports whether the token has one of the capabilities in a namespace.
func (a ACL) Allows(namespace string, anyOf ...string) bool {
	granted := a.namespaces[a.namespaces.labelFor(namespace)]
	hasOne := slices.ContainsFunc(anyOf, func(capability string) bool { return slices.Contains(granted, capability) })
	return a.allowsAll || (hasOne && !slices.Contains(granted, capDeny))
}

// MayRead reports whether the token may read the jobs of a namespace.
func (a ACL) MayRead(namespace string) bool { return a.Allows(namespace, capReadJob) }

// MayScale reports whether the token may scale the jobs of a namespace.
func (a ACL) MayScale(namespace string) bool { return a.Allows(namespace, capScaleJob, capSubmitJob) }

// AllowsVariable reports whether the token has a capability on a variable. As in Nomad, a deny takes away nothing that a block with the same label grants.
func (a ACL) AllowsVariable(namespace, path, capability string) bool {
	label := a.variables.labelFor(variableLabel(namespace, path))
	return a.allowsAll || slices.Contains(a.variables[label], capability)
}

// namedNamespaces returns those that have a block of their own.
func (a ACL) namedNamespaces() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.namespaces)), func(label string) bool { return strings.Contains(label, glob.GLOB) })
}
