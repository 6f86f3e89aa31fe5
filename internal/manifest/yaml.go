package manifest

import (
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

// readObject reads one YAML or JSON document, or one item of a list.
func (s *Set) readObject(node *tree.Node, path string) {
	kind := node.Get("kind").String()
	switch {
	case node.Kind != tree.Object:
		s.Problems.Errorf(node.Pos, path, "must be an object with apiVersion and kind, not %s", node.Kind)
	case kind == "List" || kind == Kind+"List":
		if items := node.Get("items"); items != nil {
			for i, item := range items.Items {
				s.readObject(item, tree.Index(tree.Join(path, "items"), i))
			}
		}
	// A misspelt kind must not pass for some other object, which would be skipped in silence.
	case kind == "" || kind == "HPA" || tree.Nearest(kind, []string{Kind}) != "" && isAutoscaling(node):
		s.readHPA(node, path, &tree.Decoder{})
	case kind == Kind:
		s.readHPA(node, path, &tree.Decoder{})
	}
}

func isAutoscaling(node *tree.Node) bool {
	return strings.HasPrefix(node.Get("apiVersion").String(), "autoscaling/")
}

// readHPA decodes, checks and adds one policy.
func (s *Set) readHPA(node *tree.Node, path string, decoder *tree.Decoder) {
	var doc document
	decoder.Decode(node, path, &doc)
	check := validator{decoder}
	if check.required("kind", doc.Kind) && doc.Kind != Kind {
		check.Errorf("kind", "unknown kind %q; did you mean %q?", doc.Kind, Kind)
	}
	if check.required("apiVersion", doc.APIVersion) && doc.APIVersion != APIVersion {
		check.Errorf("apiVersion", "unknown version %q; %s", doc.APIVersion, tree.Suggest(doc.APIVersion, []string{APIVersion}))
	}
	hpa := HPA{APIVersion: APIVersion, Kind: Kind, Metadata: doc.Metadata.Metadata, Spec: doc.Spec, Origin: node.Pos}
	check.hpa(&hpa)
	s.Problems = append(s.Problems, decoder.Problems...)
	if decoder.Problems.Err() == nil {
		hpa.Spec.fillDefaults()
		s.HPAs = append(s.HPAs, hpa)
	}
}
