package adapter

import (
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"
)

// Limits on one run of a template. A usual metricsQuery takes about ten steps.
const (
	maxTemplateSteps  = 10_000
	maxTemplateOutput = 8 << 20
)

// parseTemplate parses a rule's template so that [render] can stop it. Package template has no limits, and
// stops only when a write fails. So each loop body and each nested template is made to start with an empty write.
func parseTemplate(name, text string) (*template.Template, error) {
	parsed, err := template.New(name).Delims("<<", ">>").Option("missingkey=zero").Parse(text)
	if err != nil {
		return nil, err
	}
	for _, defined := range parsed.Templates() {
		addEmptyWrites(defined.Root)
	}
	return parsed, nil
}

func addEmptyWrites(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		addEmptyWrites(branch.List)
		addEmptyWrites(branch.ElseList)
	}
	list.Nodes = append([]parse.Node{&parse.TextNode{NodeType: parse.NodeText}}, list.Nodes...)
}

// render runs a template from [parseTemplate] within the limits.
func render(t *template.Template, data any) (string, error) {
	var out limitedOutput
	err := t.Execute(&out, data)
	return out.text.String(), err
}

// limitedOutput counts each write as one step.
type limitedOutput struct {
	text  strings.Builder
	steps int
}

func (o *limitedOutput) Write(p []byte) (int, error) {
	o.steps++
	if o.steps > maxTemplateSteps || o.text.Len()+len(p) > maxTemplateOutput {
		return 0, fmt.Errorf("the template runs past the limit of %d steps or %d MiB of text", maxTemplateSteps, maxTemplateOutput>>20)
	}
	return o.text.Write(p)
}
