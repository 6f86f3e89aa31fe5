package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"hpad/internal/tree"
)

// Carrier is the workload that a policy is embedded in, and so the only one that it may scale.
type Carrier struct {
	// Kind is NomadGroup, ComposeService or SwarmService.
	Kind string
	// Namespace is the Nomad namespace, or the Compose project. A swarm has none.
	Namespace string
	// Parent and Child are the job and the group, or the project and the service. A Swarm service has no Parent.
	Parent, Child string
}

// Reference is how a policy in a file would name the carrier.
func (c Carrier) Reference() Reference {
	if c.Kind == SwarmService {
		return Reference{Kind: c.Kind, Name: c.Child}
	}
	return Reference{Kind: c.Kind, Name: c.Parent + "/" + c.Child}
}

// CarrierOf is the reverse of [Carrier.Reference]. Only a Nomad group needs the namespace.
func CarrierOf(kind, namespace, name string) Carrier {
	if kind == SwarmService {
		return Carrier{Kind: kind, Child: name}
	}
	parent, child := SplitName(name)
	if kind == ComposeService {
		namespace = parent
	}
	return Carrier{Kind: kind, Namespace: namespace, Parent: parent, Child: child}
}

var unfitForName = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9_.-]+`)

// PolicyName is the name of the carrier's policy: job.group, or the service's.
func (c Carrier) PolicyName() string {
	name := c.Child
	if c.Kind == NomadGroup {
		name = c.Parent + "." + c.Child
	}
	return FitName(name)
}

// FitName makes a policy's name of any text.
func FitName(text string) string {
	const longest = 200
	name := strings.TrimLeft(unfitForName.ReplaceAllString(text, "-"), "-")
	return cmp.Or(name[:min(len(name), longest)], "policy")
}

// readEmbedded reads a document whose target is its carrier. The author may still name a target,
// as in a spec that was pasted from a file, but only if that target is the carrier.
func (s *Set) readEmbedded(document *tree.Node, carrier Carrier, r rewriter) {
	metadata := document.Get("metadata")
	spec := document.Get("spec")
	own := carrier.Reference()
	// The group b/c of the job a would be taken for the group c of the job a/b.
	if strings.Contains(carrier.Child, "/") {
		r.problems.Errorf(spec.Pos, spec.Path, "hpad cannot scale %q, whose name has a slash: rename it", carrier.Child)
	}
	refKey := r.key("scaleTargetRef")
	for _, f := range spec.All(refKey) {
		kind := f.Value.Get("kind").String()
		name := f.Value.Get("name").String()
		short := map[string]string{NomadGroup: carrier.Parent, ComposeService: carrier.Child, SwarmService: carrier.Child}[carrier.Kind]
		if (kind != own.Kind && !slices.Contains(ClusterKinds, kind)) || (name != own.Name && name != short) {
			r.problems.Errorf(f.Pos, tree.Join(spec.Path, f.Key), "a policy inside %s can scale nothing else: leave this out", own)
		}
	}
	for _, f := range metadata.All("namespace") {
		if f.Value.String() != cmp.Or(carrier.Namespace, DefaultNamespace) {
			r.problems.Errorf(f.Pos, tree.Join(spec.Path, f.Key), "a policy inside %s is in that one's namespace: leave this out", own)
		}
	}
	spec.Fields = slices.DeleteFunc(spec.Fields, func(f tree.Field) bool { return f.Key == refKey })
	metadata.Fields = slices.DeleteFunc(metadata.Fields, func(f tree.Field) bool { return f.Key == "namespace" })

	metadata.Add("namespace", tree.NewScalar(spec.Pos, carrier.Namespace))
	put(spec, refKey+".kind", tree.NewScalar(spec.Pos, own.Kind))
	put(spec, refKey+".name", tree.NewScalar(spec.Pos, own.Name))
	s.readHPA(document, "", r)
}

// isMisspeltHPA reports whether a key was meant to be "hpa". Nomad and Compose accept any key there, so a typo would go unnoticed.
// The typos are listed because an edit distance would match too many other short words.
func isMisspeltHPA(key string) bool {
	return slices.Contains([]string{"hpa", "hap", "pha", "hpad", "hpas"}, strings.ToLower(key))
}
