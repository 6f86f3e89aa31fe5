package starter

import (
	"cmp"
	"fmt"
	"strings"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/scaler"
)

const (
	// utilization leaves room for the load to grow while a new replica starts.
	utilization = 70
	// cpuWithoutRequest is half a core, which a program with one thread can exceed too.
	cpuWithoutRequest scaler.Milli = 500
	// leastMaxReplicas is the maximum for a small workload. A larger one may double.
	leastMaxReplicas = 5
	commentWidth     = 100
)

// policy is the first policy of one workload.
type policy struct {
	driver.Candidate
	name string
}

// maxReplicas returns the upper bound, and the reason for it.
func (p policy) maxReplicas() (int, string) {
	least := p.MinReplicas()
	usual := max(2*least, leastMaxReplicas)
	if p.Bounds != nil && p.Bounds.Max > least && (p.BoundsAreChosen || p.Bounds.Max < usual) {
		return p.Bounds.Max, "The most that " + p.Bounds.Origin + " allows."
	}
	return usual, "A cautious start. Raise it to what your hosts, and the services behind this one, can take."
}

func (p policy) whyMinReplicas() string {
	switch p.MinReplicas() {
	case 1:
		return "The count never falls below this."
	case p.Declared:
		return "The count that the file asks for. Lower it to let hpad go below that."
	case p.Running:
		return "The count that ran when this was written. Lower it to let hpad go below that."
	}
	return "The least that " + p.Bounds.Origin + " allows."
}

// averageCPU is the target of a workload with no request. It stays below any limit, which no replica could exceed.
func (p policy) averageCPU() scaler.Milli {
	if p.CPULimit > 0 {
		return max(min(cpuWithoutRequest, p.CPULimit*utilization/100), 1)
	}
	return cpuWithoutRequest
}

func (p policy) summary() string {
	most, _ := p.maxReplicas()
	target := fmt.Sprintf("%d%% of its CPU request", utilization)
	if p.CPURequest == "" {
		target = fmt.Sprintf("%s of CPU each, since it has no CPU request", p.averageCPU())
	}
	return fmt.Sprintf("%d to %d replicas, at %s", p.MinReplicas(), most, target)
}

// yaml quotes each name, and Go's escapes are YAML's too.
func (p policy) yaml() string {
	var d document
	d.comment(0, "Written by `hpad init`, and yours to edit. A running agent applies an edit within seconds, and `hpad validate` checks one.")
	for _, obstacle := range p.Obstacles {
		d.comment(0, "Included in spite of "+describe(obstacle))
	}
	for _, note := range p.Notes {
		d.comment(0, "Note: "+note+".")
	}
	d.line(0, "apiVersion: %s", manifest.APIVersion)
	d.line(0, "kind: %s", manifest.Kind)
	d.line(0, "metadata:")
	d.line(1, "name: %q", p.name)
	if p.Namespace != "" {
		d.line(1, "namespace: %q", p.Namespace)
	}
	d.line(0, "spec:")
	d.line(1, "scaleTargetRef: {kind: %s, name: %q}", p.Kind, p.Reference().Name)
	d.comment(1, p.whyMinReplicas())
	d.line(1, "minReplicas: %d", p.MinReplicas())
	most, why := p.maxReplicas()
	d.comment(1, why)
	d.line(1, "maxReplicas: %d", most)
	d.line(1, "metrics:")
	d.line(2, "- type: Resource")
	d.line(3, "resource:")
	d.line(4, "name: cpu")
	percentage := fmt.Sprintf("target: {type: Utilization, averageUtilization: %d}", utilization)
	if p.CPURequest != "" {
		d.comment(4, fmt.Sprintf("hpad aims for each replica to use %d%% of its CPU request, which is %s.", utilization, p.CPURequest))
		d.line(4, "%s", percentage)
	} else {
		d.comment(4, "There is no CPU request to take a percentage of, so hpad aims for each replica to use this much. 1000m is one core.")
		d.line(4, "target: {type: AverageValue, averageValue: %s}", p.averageCPU())
		d.comment(4, "For a percentage, "+p.HowToRequest+", and write:")
		d.line(4, "# %s", percentage)
	}
	d.comment(1, "A scale-down waits until the load has been low for 5 minutes. To change that:")
	d.comment(1, "behavior: {scaleDown: {stabilizationWindowSeconds: 300}}")
	return d.String()
}

// check reads the policy as the agent will, since not every name that a backend accepts can be in a policy.
func (p policy) check() error {
	set := manifest.Read(p.name+".yaml", strings.NewReader(p.yaml()))
	for _, problem := range set.Problems {
		if !problem.Warning {
			return fmt.Errorf("%s: %s", cmp.Or(problem.Path, "its text"), problem.Message)
		}
	}
	return nil
}

// document is YAML with comments, which no encoder of structs writes.
type document struct{ strings.Builder }

func (d *document) line(depth int, format string, args ...any) {
	d.WriteString(strings.Repeat("  ", depth))
	fmt.Fprintf(d, format+"\n", args...)
}

// comment wraps a text. A line break in a user's name is escaped, so it cannot end the comment.
func (d *document) comment(depth int, comment string) {
	line := "#"
	for word := range strings.FieldsSeq(text.Line(text.Clip(comment, text.MessageSize))) {
		if line != "#" && 2*depth+len(line)+1+len(word) > commentWidth {
			d.line(depth, "%s", line)
			line = "#"
		}
		line += " " + word
	}
	d.line(depth, "%s", line)
}
