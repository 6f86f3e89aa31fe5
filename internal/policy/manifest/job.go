package manifest

import (
	"cmp"

	"hpad/internal/tree"
)

const maxJobName = 1000

// readJobs reads the scaling blocks of a job file, and nothing else of it.
func (s *Set) readJobs(file *tree.Node) {
	if problems := FillVariables(file); problems != nil {
		s.Problems = append(s.Problems, problems...)
		return
	}
	var r rewriter
	for _, f := range file.All("job") {
		labels, job := r.block(f, "", `job "NAME"`)
		if job == nil {
			continue
		}
		// The policy of each group copies these three, so long ones would cost memory many times over.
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
	block.Body = group.Get("scaling")
	if block.Body.Get("policy") == nil || s.Problems.IsFull() {
		return
	}
	block.Body.Path = tree.Join(group.Path, "scaling")
	// Nomad takes the group's count as the default minimum.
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

// FillVariables replaces each plain reference to a variable of a job file with its default, and to a local with its value.
func FillVariables(file *tree.Node) (problems tree.Problems) {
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
