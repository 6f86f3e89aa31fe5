package manifest

import (
	"slices"
	"strings"

	"hpad/internal/tree"
)

// document is an HPA as a file holds it, with what a cluster adds to one.
type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Metadata
		serverMetadata
	} `json:"metadata"`
	Spec   Spec         `json:"spec"`
	Status serverStatus `json:"status"`
}

// serverMetadata and serverStatus are accepted and not read.
type serverMetadata struct {
	CreationTimestamp          *tree.Node `json:"creationTimestamp"`
	DeletionGracePeriodSeconds *tree.Node `json:"deletionGracePeriodSeconds"`
	DeletionTimestamp          *tree.Node `json:"deletionTimestamp"`
	Finalizers                 *tree.Node `json:"finalizers"`
	GenerateName               *tree.Node `json:"generateName"`
	Generation                 *tree.Node `json:"generation"`
	ManagedFields              *tree.Node `json:"managedFields"`
	OwnerReferences            *tree.Node `json:"ownerReferences"`
	ResourceVersion            *tree.Node `json:"resourceVersion"`
	SelfLink                   *tree.Node `json:"selfLink"`
	UID                        *tree.Node `json:"uid"`
}

type serverStatus struct {
	Conditions                      *tree.Node `json:"conditions"`
	CurrentCPUUtilizationPercentage *tree.Node `json:"currentCPUUtilizationPercentage"`
	CurrentMetrics                  *tree.Node `json:"currentMetrics"`
	CurrentReplicas                 *tree.Node `json:"currentReplicas"`
	DesiredReplicas                 *tree.Node `json:"desiredReplicas"`
	LastScaleTime                   *tree.Node `json:"lastScaleTime"`
	ObservedGeneration              *tree.Node `json:"observedGeneration"`
	// Hpad is what `hpad get` adds.
	Hpad *tree.Node `json:"hpad"`
}

// The versions that hpad reads. The fields of v2beta2 are those of v2, but for the tolerances.
const (
	v1      = "autoscaling/v1"
	v2beta1 = "autoscaling/v2beta1"
	v2beta2 = "autoscaling/v2beta2"
)

var versions = []string{APIVersion, v2beta2, v2beta1, v1}

// readObject reads one YAML or JSON document, or one item of a list.
func (s *Set) readObject(node *tree.Node, path string) {
	kind := node.Get("kind").String()
	version := node.Get("apiVersion").String()
	switch {
	case s.Problems.IsFull():
	case node.Kind != tree.Object:
		s.Problems.Errorf(node.Pos, path, "must be an object with apiVersion and kind, not %s", node.Kind)
	case kind == "" && node.Get("spec") == nil && (node.Get("rules") != nil || node.Get("externalRules") != nil):
		s.Problems.Errorf(node.Pos, path, "this holds adapter rules, not a policy: pass it with --adapter-rules")
	case kind == "List" || kind == Kind+"List":
		for i, item := range node.Get("items").Elements() {
			// The items of a typed list, as the API server sends it, do not repeat their type.
			if kind != "List" && item.Get("kind") == nil {
				item.Add("kind", tree.NewScalar(item.Pos, Kind))
				item.Add("apiVersion", tree.NewScalar(item.Pos, version))
			}
			s.readObject(item, tree.Index(tree.Join(path, "items"), i))
		}
	case slices.ContainsFunc(node.Get("items").Elements(), func(item *tree.Node) bool { return item.Get("kind").String() == Kind }):
		s.Problems.Errorf(node.Pos, tree.Join(path, "kind"), `must be "List", since its items are policies`)
	case strings.HasPrefix(version, "keda.sh/") && (kind == "ScaledObject" || kind == "ScaledJob"):
		s.skip(node.Pos, path, "was not read, because hpad does not run KEDA's "+kind)
	// A misspelt kind must not pass for some other object, which would be skipped in silence.
	case kind == Kind, kind == "", strings.HasPrefix(version, "autoscaling/") && kind != "Scale":
		var r rewriter
		switch version {
		case v1, v2beta1:
			r.fromOlderVersion(node, path, version)
		case v2beta2:
			r.moveTolerances(node, path)
			r.dropVersionAnnotations(node, path, true)
		default:
			r.dropVersionAnnotations(node, path, true)
		}
		s.readHPA(node, path, r)
	}
}

// readHPA decodes, checks and adds one policy, which r has brought into the shape of autoscaling/v2.
func (s *Set) readHPA(node *tree.Node, path string, r rewriter) {
	var doc document
	check := validator{&tree.Decoder{Spell: r.spell, Problems: r.problems}, r.levelNames}
	check.Decode(node, path, &doc)
	if check.required("kind", doc.Kind) && doc.Kind != Kind {
		check.Errorf("kind", "unknown kind %q; did you mean %q?", doc.Kind, Kind)
	}
	if check.required("apiVersion", doc.APIVersion) && !slices.Contains(versions, doc.APIVersion) {
		check.Errorf("apiVersion", "unknown version %q; %s", doc.APIVersion, tree.Suggest(doc.APIVersion, versions))
	}
	hpa := HPA{APIVersion: APIVersion, Kind: Kind, Metadata: doc.Metadata.Metadata, Spec: doc.Spec, Origin: node.Pos}
	check.hpa(&hpa)
	s.noteQueries(hpa, check.Decoder)
	if check.Problems.Err() == nil {
		hpa.Spec.fillDefaults()
		check.advise(hpa.Spec)
		s.HPAs = append(s.HPAs, hpa)
	}
	for _, problem := range check.Problems {
		if problem.NeverWorks {
			s.unworkable = append(s.unworkable, hpa.Key())
		}
		if version := versionOf[problem.UnknownKey]; version != "" && version != doc.APIVersion && r.spell == nil {
			problem.Message = "unknown field in " + doc.APIVersion + "; it is from " + version + strings.TrimPrefix(problem.Message, "unknown field")
		}
		s.Problems = append(s.Problems, problem)
	}
}
