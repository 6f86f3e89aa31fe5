package tree

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

func parseYAML(name string, data []byte, budget *Budget) ([]*Node, Problems) {
	reader := yamlReader{name: name, budget: budget, unread: data, line: 1, indents: map[int]int{}}
	marks := countMarks(data)
	maxMarks := maxYAMLMarks
	isJSON := bytes.HasPrefix(data, []byte("{")) && json.Valid(data)
	if isJSON {
		maxMarks = maxJSONMarks
	}
	if marks > maxMarks {
		return nil, Problems{{Pos: Pos{name, 1, 1}, Message: fmt.Sprintf("has more than the limit of %d punctuation marks: split it into several files", maxMarks)}}
	}
	data = JSONAsYAML(data)
	// The parser buffers every token of a bracket that starts a line, in case the whole bracket turns out to be a key.
	// After "--- " it cannot be a key, so the parser needs half the memory.
	if isJSON {
		const start = "--- "
		data = slices.Concat([]byte(start), data)
		reader.shift = len(start)
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data), yaml.WithPlugin(loaderlimits.New(
		loaderlimits.DepthFunc(func(depth int, _ *loaderlimits.DepthContext) error {
			if depth > maxDepth {
				return errTooDeep
			}
			return nil
		}))))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	var documents []*Node
	for {
		var document yaml.Node
		switch err := loader.Load(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return documents, Problems{syntaxProblem(name, data, err)}
		}
		if len(documents) == maxEntries {
			return nil, Problems{{Pos: reader.pos(&document), Message: fmt.Sprintf("has more than the limit of %d documents: split it into several files", maxEntries)}}
		}
		for _, content := range document.Content {
			node := reader.convert(content, 0, nil)
			if reader.problems != nil {
				return documents, reader.problems
			}
			if node.Kind != Null {
				documents = append(documents, node)
			}
		}
	}
}

func syntaxProblem(name string, data []byte, err error) Problem {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Problem{Pos: Pos{name, 1, 1}, Message: err.Error()}
	}
	problem := Problem{Pos: Pos{name, max(failure.Mark.Line, 1), max(failure.Mark.Column, 1)}, Message: "YAML syntax: " + failure.Message}
	switch {
	// The scanner notices this only on the next line, so the position of its context is the one to report.
	case failure.Message == "could not find expected ':'":
		problem.Pos = Pos{name, failure.ContextMark.Line, failure.ContextMark.Column}
		problem.Message = "YAML syntax: this is neither `key: value` nor a list item"
	// The name may be a password that begins with a star.
	case strings.HasPrefix(failure.Message, "unknown anchor"):
		problem.Message = "YAML syntax: unknown anchor; put a value that starts with * in quotes"
	case failure.ContextMsg != "" && failure.ContextMark.Line > 0:
		problem.Message += fmt.Sprintf(" (%s at line %d)", failure.ContextMsg, failure.ContextMark.Line)
	}
	if line := lineOf(data, problem.Pos.Line); bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		problem.Message = "this line is indented with a tab, and YAML allows only spaces"
	}
	return problem
}

// yamlReader expands aliases and merge keys, within the limits.
type yamlReader struct {
	name     string
	budget   *Budget
	problems Problems
	// shift is how many characters were put before the first line.
	shift int
	// unread is the text from the start of a line onward, and line is the number of that line.
	unread []byte
	line   int
	// indents has the result of blockIndent for each line that was passed.
	indents map[int]int
}

// convert copies n. Alias is the outermost alias that led to it, if any.
func (r *yamlReader) convert(n *yaml.Node, depth int, alias *yaml.Node) *Node {
	node := &Node{Pos: r.pos(n), HasTag: n.Style&yaml.TaggedStyle != 0}
	switch err := r.budget.Spend(1, len(n.Value)); {
	case r.problems != nil:
	case depth > maxDepth:
		r.problems.Errorf(node.Pos, "", "%v", errTooDeep)
	case err != nil:
		r.problems.Errorf(r.pos(cmp.Or(alias, n)), "", "%v", err)
	case n.Kind == yaml.AliasNode:
		return r.convert(n.Alias, depth+1, cmp.Or(alias, n))
	case n.Kind == yaml.SequenceNode:
		node.Kind = List
		for _, item := range n.Content {
			node.Items = append(node.Items, r.convert(item, depth+1, alias))
		}
	case n.Kind == yaml.MappingNode:
		node.Kind = Object
		node.Fields = r.fields(n, depth, alias)
	case n.ShortTag() != "!!null":
		node.Kind = Scalar
		node.Text = n.Value
		node.blockIndent = r.blockIndent(n)
	}
	return node
}

// blockIndent returns how far the first line of a literal block is indented in the file.
func (r *yamlReader) blockIndent(n *yaml.Node) int {
	if n.Style&yaml.LiteralStyle == 0 {
		return 0
	}
	// Only an alias leads back to a line that has been passed.
	if n.Line < r.line {
		return r.indents[n.Line]
	}
	for ; r.line <= n.Line; r.line++ {
		_, r.unread, _ = bytes.Cut(r.unread, []byte("\n"))
	}
	line, _, _ := bytes.Cut(r.unread, []byte("\n"))
	first, _, _ := strings.Cut(n.Value, "\n")
	r.indents[n.Line] = max(len(bytes.TrimSuffix(line, []byte("\r")))-len(first), 0)
	return r.indents[n.Line]
}

func (r *yamlReader) fields(mapping *yaml.Node, depth int, alias *yaml.Node) []Field {
	var own, merged []Field
	merges := 0
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := r.convert(pair[0], depth+1, alias)
		value := r.convert(pair[1], depth+1, alias)
		if pair[0].ShortTag() != "!!merge" {
			own = append(own, Field{key.Text, key.Pos, value})
			continue
		}
		merges++
		if merges > maxMerges && r.problems == nil {
			r.problems.Errorf(key.Pos, "", "is past the limit of %d merge keys in one object", maxMerges)
		}
		merged = append(merged, value.Fields...)
		for _, item := range value.Items {
			merged = append(merged, item.Fields...)
		}
	}
	if merged == nil {
		return own
	}
	taken := map[string]bool{}
	for _, f := range own {
		taken[f.Key] = true
	}
	for _, f := range merged {
		if !taken[f.Key] {
			own = append(own, f)
			taken[f.Key] = true
		}
	}
	return own
}

func (r *yamlReader) pos(n *yaml.Node) Pos {
	if n.Line == 1 {
		return Pos{r.name, 1, n.Column - r.shift}
	}
	return Pos{r.name, n.Line, n.Column}
}

// lineOf returns a line by its number from 1, and nil past the end.
func lineOf(data []byte, number int) []byte {
	for line := range bytes.Lines(data) {
		number--
		if number == 0 {
			return line
		}
	}
	return nil
}
