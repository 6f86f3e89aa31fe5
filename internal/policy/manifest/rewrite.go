package manifest

import (
	"slices"
	"strings"

	"hpad/internal/tree"
)

// rewriter moves the parts of a policy in another form to where autoscaling/v2 has them, so that one
// decoder and one validator serve all forms. Each part keeps its position and the path that its author gave it.
type rewriter struct {
	problems tree.Problems
	// spell gives the key of a field in the rewritten tree, and is nil where that is the field's tag.
	spell func(tag string) string
	// levelNames holds an older version's names for a target's levels, such as targetAverageValue, for use in messages.
	levelNames map[string]string
}

func (r *rewriter) key(tag string) string {
	if r.spell == nil {
		return tag
	}
	return r.spell(tag)
}

func (r *rewriter) document(metadata, spec *tree.Node) *tree.Node {
	document := emptyObjectAt(spec)
	document.Add(r.key("apiVersion"), tree.NewScalar(spec.Pos, APIVersion))
	document.Add("kind", tree.NewScalar(spec.Pos, Kind))
	document.Add("metadata", metadata)
	document.Add("spec", spec)
	return document
}

// implyTargetType gives a target that states no type the one that its level stands for.
func (r *rewriter) implyTargetType(target *tree.Node, kind MetricType) {
	implied := kind.impliedTargetType(func(tag string) bool { return target.Get(r.key(tag)) != nil })
	if implied != "" && target.Get("type") == nil {
		target.Add("type", tree.NewScalar(target.Pos, string(implied)))
	}
}

// emptyObjectAt returns an empty object with the position and path of block, so that messages about it point at the block.
func emptyObjectAt(block *tree.Node) *tree.Node {
	return &tree.Node{Kind: tree.Object, Pos: block.Pos, Path: block.Path}
}

// fields returns the known fields of a block. It reports a misspelt field and then reads it under the right key, so that one typo gives one message.
func (r *rewriter) fields(body *tree.Node, keys []string) []tree.Field {
	var fields []tree.Field
	for _, f := range body.Fields {
		if r.problems.IsFull() {
			break
		}
		if !slices.Contains(keys, f.Key) {
			r.problems.Unknown(f, body.Path, keys)
			f.Key = tree.Nearest(f.Key, keys)
		}
		if f.Key != "" {
			fields = append(fields, f)
		}
	}
	return fields
}

// put adds a value at a dotted path below an object, with the objects on the way.
func put(object *tree.Node, path string, value *tree.Node) {
	key, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		object.Add(key, value)
		return
	}
	if object.Get(key) == nil {
		object.Add(key, emptyObjectAt(object))
	}
	put(object.Get(key), rest, value)
}
