// Package tree reads YAML, JSON and HCL into one kind of tree that remembers where each value
// was written, and decodes that tree strictly into Go structs.
package tree

import (
	"fmt"
	"slices"
	"strconv"

	"hpad/internal/text"
)

// Pos is a place in a file. A setting that comes from a flag or a variable has only its name, in File.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// FileLine is like String, without the column.
func (p Pos) FileLine() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Kind is the shape of a node.
type Kind int

// An Expression is HCL that would have to be evaluated. It is an error only if hpad needs its value.
const (
	Null Kind = iota
	Scalar
	List
	Object
	Expression
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "an object", "an expression"}[k]
}

// Node is one value.
type Node struct {
	Kind Kind
	Pos  Pos
	// Text is a scalar as it was written. Only the field that it is decoded into gives it a type.
	// For an expression that is only a reference, Text is the reference, such as "var.count".
	Text   string
	Items  []*Node
	Fields []Field
	// Path, if set, names the node in messages. A node needs it once it is moved from where its author wrote it.
	Path string
	// HasTag is set for a YAML value that was written with one, such as !reset.
	HasTag bool
	// IsBlock is set for an HCL block, which unlike an attribute may be repeated.
	IsBlock bool

	// blockIndent is how far the text of a YAML block scalar is indented in its file.
	blockIndent int
}

// Field is one entry of an object. An HCL block is a field whose labels are nested objects.
type Field struct {
	Key   string
	Pos   Pos
	Value *Node
}

// Get follows keys through objects. It returns nil where there is nothing, also on a nil node.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		all := n.All(key)
		if len(all) == 0 {
			return nil
		}
		n = all[0].Value
	}
	return n
}

// All returns every field with the key: HCL blocks may repeat.
func (n *Node) All(key string) []Field {
	var found []Field
	for _, f := range n.Entries() {
		if f.Key == key {
			found = append(found, f)
		}
	}
	return found
}

// Entries returns the fields of an object, and none for a nil node.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// String returns the text of a scalar, and "" for anything else.
func (n *Node) String() string {
	if n == nil || n.Kind != Scalar {
		return ""
	}
	return n.Text
}

// Elements returns the items of a list, and none for a nil node.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Walk yields the node and all below it. It is an iter.Seq.
func (n *Node) Walk(yield func(*Node) bool) { n.walk(yield) }

func (n *Node) walk(yield func(*Node) bool) bool {
	return n == nil || yield(n) &&
		!slices.ContainsFunc(n.Items, func(item *Node) bool { return !item.walk(yield) }) &&
		!slices.ContainsFunc(n.Fields, func(f Field) bool { return !f.Value.walk(yield) })
}

// Add appends a field to an object, at the position of its value.
func (n *Node) Add(key string, value *Node) {
	n.Fields = append(n.Fields, Field{key, value.Pos, value})
}

// NewScalar returns a scalar.
func NewScalar(pos Pos, text string) *Node { return &Node{Kind: Scalar, Pos: pos, Text: text} }

// longestPath keeps a long key from being copied into the path of each value below it.
const longestPath = 300

// Join appends a key to a path.
func Join(path, key string) string {
	if path == "" {
		return text.Clip(key, longestPath)
	}
	return text.Clip(text.Clip(path, longestPath)+"."+text.Clip(key, longestPath), longestPath)
}

// Index appends a list index to a path.
func Index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
