package manifest

import (
	"slices"
	"strconv"

	"hpad/internal/tree"
	"hpad/scaler"
)

// ScalingBlock is the scaling block of a Nomad group, or one in a Nomad Autoscaler policy file.
type ScalingBlock struct {
	// A block from a policy file has a Name, and no Namespace, Job or Group.
	Namespace, Job, Group string
	Name                  string
	// Body has min, max, enabled and policy, in the shape that HCL gives them.
	Body *tree.Node
	// unreadable holds the problems that left Body nil.
	unreadable tree.Problems
}

// Carrier is the group that the block is in.
func (b ScalingBlock) Carrier() Carrier { return Carrier{NomadGroup, b.Namespace, b.Job, b.Group} }

// SetJSON sets the body from Nomad's API, which has each block as a list of objects.
func (b *ScalingBlock) SetJSON(text *tree.Node) {
	b.Body, b.unreadable = tree.ReadEmbedded(text, "scaling")
	if b.Body == nil {
		return
	}
	b.Body.Path = "scaling"
	for node := range b.Body.Walk {
		var fields []tree.Field
		for _, f := range node.Fields {
			if len(f.Value.Items) == 0 || slices.ContainsFunc(f.Value.Items, func(item *tree.Node) bool { return item.Kind != tree.Object }) {
				fields = append(fields, f)
				continue
			}
			for _, item := range f.Value.Items {
				item.IsBlock = true
				fields = append(fields, tree.Field{Key: f.Key, Pos: f.Pos, Value: item})
			}
		}
		node.Fields = fields
	}
}

// ReadScalingBlock reads the hpa in a group's block. The set is empty if the block has none.
func ReadScalingBlock(block ScalingBlock) Set {
	set := Set{Problems: block.unreadable}
	if block.Body != nil {
		set.readScalingBlock(block)
	}
	return set
}

func (s *Set) readScalingBlock(block ScalingBlock) {
	policy := block.Body.Get("policy")
	path := tree.Join(block.Body.Path, "policy")
	if policy.Get("check") != nil && policy.Get("hpa") == nil {
		s.Autoscalers = append(s.Autoscalers, block)
	}
	var r rewriter
	var found []tree.Field
	for _, f := range policy.Entries() {
		if f.Key == "hpa" {
			found = append(found, f)
		} else if isMisspeltHPA(f.Key) {
			r.problems.Errorf(f.Pos, tree.Join(path, f.Key), `unknown block; did you mean "hpa"?`)
		}
	}
	if len(found) > 1 {
		r.problems.Errorf(found[1].Pos, tree.Join(path, "hpa"), "is given twice: one hpa block may have several metrics")
	}
	var body *tree.Node
	if len(found) > 0 {
		_, body = r.block(found[0], path, "hpa")
	}
	if body == nil {
		s.Problems = append(s.Problems, r.problems...)
		return
	}
	if policy.Get("check") != nil {
		r.problems.Warnf(body.Pos, body.Path, "the Nomad Autoscaler's check blocks are in this policy too: if both run, each undoes what the other does")
	}

	name := tree.NewScalar(body.Pos, block.Carrier().PolicyName())
	// A block that was pasted from a file still has its label.
	if only := body.Fields; len(only) == 1 && only[0].Value.Kind == tree.Object && tree.Nearest(only[0].Key, hpaSchema.keys) == "" {
		name.Text = only[0].Key
		body.Fields = only[0].Value.Fields
	}
	inheritBounds(body, block.Body)
	document := r.fromHCL(name, body)
	before := len(s.HPAs)
	s.readEmbedded(document, block.Carrier(), r)
	if most, err := strconv.Atoi(block.Body.Get("max").String()); err == nil && len(s.HPAs) > before && s.HPAs[before].Spec.MaxReplicas > most {
		s.Problems.Warnf(body.Pos, tree.Join(body.Path, "max_replicas"), "is above the scaling block's max of %d, which Nomad enforces", most)
	}
}

// inheritBounds fills the policy's bounds from the scaling block's, where it has none of its own.
func inheritBounds(body, scaling *tree.Node) {
	measurableAtZero := slices.ContainsFunc(body.All("metric"), func(f tree.Field) bool {
		return f.Value.Get(string(scaler.ObjectMetric)) != nil || f.Value.Get(string(scaler.ExternalMetric)) != nil
	})
	for _, bound := range []string{"min", "max"} {
		value := scaling.Get(bound)
		hasOwn := slices.ContainsFunc(body.Fields, func(f tree.Field) bool { return tree.Nearest(f.Key, hpaSchema.keys) == bound+"_replicas" })
		if value == nil || hasOwn || (bound == "min" && value.Text == "0" && !measurableAtZero) {
			continue
		}
		inherited := *value
		inherited.Path = tree.Join(scaling.Path, bound)
		body.Add(bound+"_replicas", &inherited)
	}
}
