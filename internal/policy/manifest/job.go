package manifest

import (
	"cmp"
	"slices"
	"strconv"

	"hpad/internal/tree"
	"hpad/scaler"
)

// ScalingBlock is the scaling block of a Nomad group, or one in a Nomad Autoscaler policy file.
type ScalingBlock struct {
	// Namespace, Job and Group are empty for one from a policy file, which has a Name instead.
	Namespace, Job, Group string
	Name                  string
	// Body has min, max, enabled and policy, in the shape that HCL gives them.
	Body *tree.Node
	// unreadable is why Body is nil, if it is.
	unreadable tree.Problems
}

// Carrier is the group that the block is in.
func (b ScalingBlock) Carrier() Carrier { return Carrier{NomadGroup, b.Namespace, b.Job, b.Group} }

// ReadScalingBlock reads the hpa in a group's block. The set is empty if the block has none.
func ReadScalingBlock(block ScalingBlock) Set {
	set := Set{Problems: block.unreadable}
	if block.Body != nil {
		set.readScalingBlock(block)
	}
	return set
}

func (s *Set) readScalingBlock(block ScalingBlock) {
	policy, path := block.Body.Get("policy"), tree.Join(block.Body.Path, "policy")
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
	survivesZero := slices.ContainsFunc(body.All("metric"), func(f tree.Field) bool {
		return f.Value.Get(string(scaler.ObjectMetric)) != nil || f.Value.Get(string(scaler.ExternalMetric)) != nil
	})
	for _, bound := range []string{"min", "max"} {
		value := scaling.Get(bound)
		hasOwn := slices.ContainsFunc(body.Fields, func(f tree.Field) bool { return tree.Nearest(f.Key, hpaSchema.keys) == bound+"_replicas" })
		if value == nil || hasOwn || (bound == "min" && value.Text == "0" && !survivesZero) {
			continue
		}
		inherited := *value
		inherited.Path = tree.Join(scaling.Path, bound)
		body.Add(bound+"_replicas", &inherited)
	}
}

const maxJobName = 1000

// readJobs reads the scaling blocks of a job file, and nothing else of it.
func (s *Set) readJobs(file *tree.Node) {
	if problems := fillVariables(file); problems != nil {
		s.Problems = append(s.Problems, problems...)
		return
	}
	var r rewriter
	for _, f := range file.All("job") {
		labels, job := r.block(f, "", `job "NAME"`)
		if job == nil {
			continue
		}
		// Each group's policy repeats these.
		if len(labels[0].Text)+len(job.Get("id").String())+len(job.Get("namespace").String()) > maxJobName {
			r.problems.Errorf(f.Pos, "job", "its name, ID and namespace are longer than the limit of %d bytes", maxJobName)
			continue
		}
		s.skipDynamic(job)
		for _, f := range job.All("group") {
			if groupLabels, group := r.block(f, job.Path, `group "NAME"`); group != nil {
				s.skipDynamic(group)
				s.readGroup(job, group, ScalingBlock{
					Namespace: job.Get("namespace").String(),
					Job:       cmp.Or(job.Get("id").String(), labels[0].Text),
					Group:     groupLabels[0].Text,
				})
			}
		}
	}
	s.Problems = append(s.Problems, r.problems...)
}

const onlyNomadEvaluates = "was not read, because only Nomad can evaluate this expression; the agent and `hpad convert --nomad-namespace` read the job as Nomad holds it"

// skipDynamic warns of the scaling blocks that the dynamic blocks of a job or a group would make.
func (s *Set) skipDynamic(parent *tree.Node) {
	for _, f := range parent.All("dynamic") {
		content := f.Value.Get("group", "content")
		if f.Value.Get("scaling") != nil || content.Get("scaling") != nil || content.Get("dynamic", "scaling") != nil {
			s.skip(f.Pos, tree.Join(parent.Path, f.Key), onlyNomadEvaluates)
		}
	}
}

func (s *Set) readGroup(job, group *tree.Node, block ScalingBlock) {
	if block.Body = group.Get("scaling"); block.Body.Get("policy") == nil || s.Problems.IsFull() {
		return
	}
	block.Body.Path = tree.Join(group.Path, "scaling")
	// As in Nomad.
	if block.Body.Get("min") == nil {
		block.Body.Add("min", cmp.Or(group.Get("count"), tree.NewScalar(block.Body.Pos, "1")))
	}
	// The job's namespace and ID say which group the policy scales.
	for _, part := range []*tree.Node{block.Body, job.Get("namespace"), job.Get("id")} {
		for node := range part.Walk {
			if node.Kind == tree.Expression {
				s.skip(node.Pos, block.Body.Path, onlyNomadEvaluates)
				return
			}
		}
	}
	s.readScalingBlock(block)
}

// fillVariables replaces each plain reference to a variable with its default, and to a local with its value.
func fillVariables(file *tree.Node) (problems tree.Problems) {
	values := map[string]*tree.Node{}
	for _, block := range file.Fields {
		for _, f := range block.Value.Fields {
			switch block.Key {
			case "variable":
				values["var."+f.Key] = f.Value.Get("default")
			case "variables":
				values["var."+f.Key] = f.Value
			case "locals":
				values["local."+f.Key] = f.Value
			}
		}
	}
	budget := tree.FileBudget()
	for node := range file.Walk {
		if value := values[node.Text]; node.Kind == tree.Expression && value != nil && value.Kind == tree.Scalar {
			node.Kind, node.Text = tree.Scalar, value.Text
		}
		if err := budget.Spend(0, len(node.Text)); err != nil {
			problems.Errorf(node.Pos, "", "%v", err)
			break
		}
	}
	return problems
}

// SetJSON sets the body from Nomad's API, which has each block as a list of objects.
func (b *ScalingBlock) SetJSON(text *tree.Node) {
	if b.Body, b.unreadable = tree.ReadEmbedded(text, "scaling"); b.Body == nil {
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
