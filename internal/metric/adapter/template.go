package adapter

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"
)

// Limits on one run of a template. A usual metricsQuery takes about ten steps.
const (
	maxTemplateSteps = 10_000
	maxTemplateText  = 8 << 20
)

// parseTemplate parses a rule's template so that [render] can stop it. Package template has no limits, and
// stops only when a write fails. So each loop body and each nested template is made to start with an empty write.
func parseTemplate(name, text string) (*template.Template, error) {
	parsed, err := template.New(name).Delims("<<", ">>").Parse(text)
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
	// The functions count for this run alone, and several syncs may run one template at once.
	t, err := t.Clone()
	if err != nil {
		return "", err
	}
	var run limitedRun
	err = t.Option("missingkey=zero").Funcs(run.functions()).Execute(&run, data)
	return run.output.String(), err
}

// limitedRun counts each write as one step. Its size also counts the text that only goes into variables.
type limitedRun struct {
	output      strings.Builder
	steps, size int
}

func (r *limitedRun) spend(size int) error {
	r.size += size
	if r.steps > maxTemplateSteps || r.size > maxTemplateText {
		return fmt.Errorf("the template runs past the limit of %d steps or %d MiB of text", maxTemplateSteps, maxTemplateText>>20)
	}
	return nil
}

func (r *limitedRun) Write(p []byte) (int, error) {
	r.steps++
	if err := r.spend(len(p)); err != nil {
		return 0, err
	}
	return r.output.Write(p)
}

// functions replaces each built-in function that makes text with one that first pays for its arguments.
func (r *limitedRun) functions() template.FuncMap {
	limited := func(format func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) {
			if err := r.spendOn(args, 1); err != nil {
				return "", err
			}
			return format(args...), nil
		}
	}
	return template.FuncMap{
		"print":    limited(fmt.Sprint),
		"println":  limited(fmt.Sprintln),
		"html":     limited(template.HTMLEscaper),
		"js":       limited(template.JSEscaper),
		"urlquery": limited(template.URLQueryEscaper),
		"printf":   r.printf,
	}
}

func (r *limitedRun) spendOn(args []any, times int) error {
	for _, arg := range args {
		if err := r.spend(times * len(fmt.Sprint(arg))); err != nil {
			return err
		}
	}
	return nil
}

// wideVerb matches a verb whose width or precision is over 99, or is an argument.
var wideVerb = regexp.MustCompile(`%[-+# \d.\[\]]*(\*|[1-9]\d\d)`)

// printf pays for the worst case, in which each verb prints every argument.
func (r *limitedRun) printf(format string, args ...any) (string, error) {
	const narrow, widest = 100, 1_000_000
	verbs := strings.Count(format, "%")
	width := narrow
	if wideVerb.MatchString(format) {
		width = widest
	}
	if err := cmp.Or(r.spend(len(format)+verbs*width), r.spendOn(args, max(verbs, 1))); err != nil {
		return "", err
	}
	return fmt.Sprintf(format, args...), nil
}
