package config

import (
	"cmp"
	"maps"
	"slices"

	"hpad/internal/tree"
)

// fileLayer converts between trees and the nested maps that koanf merges.
type fileLayer struct {
	// keys has the position of each key of the file, which a map cannot hold.
	keys     map[string]tree.Pos
	problems tree.Problems
}

func (l *fileLayer) readFile(file string) map[string]any {
	settings := map[string]any{}
	if file == "" {
		return settings
	}
	parsed := tree.ReadFile(file)
	l.problems = parsed.Problems
	for _, document := range parsed.Documents {
		switch {
		case document.Kind != tree.Object:
			l.problems.Errorf(document.Pos, "", "must be an object of settings, not %s", document.Kind)
		case document.Get("apiVersion") != nil || document.Get("hpa") != nil:
			l.problems.Errorf(document.Pos, "", "this is a policy, not the agent's config: pass it with -f")
		default:
			l.toMap(document, "", 1, settings)
		}
	}
	return settings
}

// toMap merges objects that share a key, as repeated HCL blocks do.
func (l *fileLayer) toMap(object *tree.Node, path string, depth int, into map[string]any) {
	for _, f := range object.Fields {
		path := tree.Join(path, f.Key)
		child, isMap := into[f.Key].(map[string]any)
		switch _, given := into[f.Key]; {
		case depth > maxDepth || len(path) > maxPathSize:
			l.problems.Errorf(f.Pos, path, "is past the limit of %d levels and %d bytes for a setting's name", maxDepth, maxPathSize)
		case given && (!isMap || f.Value.Kind != tree.Object):
			l.problems.Errorf(f.Pos, path, "is given twice")
		case f.Value.Kind != tree.Object:
			into[f.Key] = f.Value
			l.keys[path] = f.Pos
		default:
			if !isMap {
				child = map[string]any{}
				into[f.Key] = child
				l.keys[path] = f.Pos
			}
			l.toMap(f.Value, path, depth+1, child)
		}
	}
}

func (l *fileLayer) toTree(settings map[string]any, path string) *tree.Node {
	object := &tree.Node{Kind: tree.Object, Pos: l.keys[path]}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		path := tree.Join(path, key)
		value, isLeaf := settings[key].(*tree.Node)
		if child, ok := settings[key].(map[string]any); ok && !isLeaf {
			value = l.toTree(child, path)
		}
		pos := l.keys[path]
		if pos.File != value.Pos.File {
			pos = value.Pos
		}
		object.Fields = append(object.Fields, tree.Field{Key: key, Pos: pos, Value: value})
		object.Pos = cmp.Or(object.Pos, pos)
	}
	return object
}
