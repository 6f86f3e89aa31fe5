package manifest

import (
	"path/filepath"
	"strings"

	"hpad/internal/composefile"
	"hpad/internal/tree"
)

// Where a Compose service carries a policy's spec: as a key of its own, or as the text of a label.
const (
	ComposeKey = "x-hpa"
	SpecLabel  = "hpad.spec"
)

// IsLikeComposeKey reports whether a service's key is ComposeKey, or a misspelling of it.
func IsLikeComposeKey(key string) bool {
	rest, isExtension := strings.CutPrefix(key, "x-")
	return isExtension && isMisspeltHPA(rest)
}

// ReadSpecText reads the spec that a scalar holds as YAML or JSON, for the service that carries it.
func ReadSpecText(text *tree.Node, path string, carrier Carrier) Set {
	var set Set
	set.readSpecText(text, path, carrier)
	return set
}

func (s *Set) readSpecText(text *tree.Node, path string, carrier Carrier) {
	spec, problems := tree.ReadEmbedded(text, path)
	if s.Problems = append(s.Problems, problems...); spec != nil {
		s.readSpec(spec, path, carrier)
	}
}

func (s *Set) readSpec(spec *tree.Node, path string, carrier Carrier) {
	switch spec.Path = path; {
	case spec.Kind != tree.Object:
		s.Problems.Errorf(spec.Pos, path, "must be the spec of an HPA, such as {maxReplicas: 5}, not %s", spec.Kind)
	case spec.Get("spec") != nil:
		s.Problems.Errorf(spec.Pos, path, "takes only what an HPA has under spec: leave out the rest, and move that up a level")
	default:
		var r rewriter
		metadata := part(spec)
		metadata.Add("name", tree.NewScalar(spec.Pos, carrier.PolicyName()))
		s.readEmbedded(r.document(metadata, spec), carrier, r)
	}
}

// readComposeFile reads the policies of one Compose file by itself, and nothing else of it.
func (s *Set) readComposeFile(file *tree.Node) {
	variables, err := composefile.VariablesIn(filepath.Dir(file.Pos.File))
	if err != nil {
		s.Problems.Errorf(file.Pos, "", "%v", err)
		return
	}
	project := variables.ProjectName(file.Get("name").String())
	for _, service := range file.Get("services").Entries() {
		carrier, path := Carrier{ComposeService, project, project, service.Key}, tree.Join("services", service.Key)
		label, labelPath := specLabel(service.Value.Get("labels")), path+`.labels["`+SpecLabel+`"]`
		for _, f := range service.Value.Fields {
			switch path := tree.Join(path, f.Key); {
			case f.Key == "deploy" && f.Value.Get(ComposeKey) != nil:
				s.Problems.Errorf(f.Pos, path, "holds a policy, which hpad does not see there: move it up a level, beside deploy")
			case f.Key == "deploy":
				s.checkStackLabel(specLabel(f.Value.Get("labels")), path+`.labels["`+SpecLabel+`"]`, service.Key, variables)
			case f.Key != ComposeKey && IsLikeComposeKey(f.Key):
				s.Problems.Errorf(f.Pos, path, "unknown field; did you mean %q?", ComposeKey)
			case f.Key == ComposeKey && label != nil:
				s.Problems.Warnf(f.Pos, path, "is not used, because the service also has the label %s", SpecLabel)
			case f.Key == ComposeKey && s.interpolate(f.Value, path, variables):
				f.Value.Pos = f.Pos
				s.readSpec(f.Value, path, carrier)
			}
		}
		if label != nil && s.interpolate(label, labelPath, variables) {
			s.readSpecText(label, labelPath, carrier)
		}
	}
}

// checkStackLabel adds no policy, since the service's name is known only once its stack is deployed.
func (s *Set) checkStackLabel(label *tree.Node, path, service string, variables composefile.Variables) {
	if label != nil && s.interpolate(label, path, variables) {
		s.Problems = append(s.Problems, ReadSpecText(label, path, Carrier{Kind: SwarmService, Child: service}).Problems...)
		s.skip(label.Pos, path, "applies only after `docker stack deploy`; for Compose, move it to the labels beside deploy")
	}
}

// specLabel finds the label in either of the forms that Compose takes, and returns nil if it is absent.
func specLabel(labels *tree.Node) *tree.Node {
	for _, item := range labels.Elements() {
		if text, ok := strings.CutPrefix(item.Text, SpecLabel+"="); ok {
			return tree.NewScalar(item.Pos, text)
		}
	}
	return labels.Get(SpecLabel)
}

func (s *Set) interpolate(value *tree.Node, path string, variables composefile.Variables) (ok bool) {
	ok = true
	for node := range value.Walk {
		var err error
		if node.Text, err = variables.Expand(node.Text); err != nil {
			s.Problems.Errorf(node.Pos, path, "%v", err)
			ok = false
		}
	}
	return ok
}
