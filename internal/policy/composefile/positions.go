package composefile

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"hpad/internal/tree"
)

// The loader keeps no positions. This file finds them again, by following the files in the loader's order.

// definition is one of the places that add to a service.
type definition struct {
	// Field has the name of the service as it is written there, which is another's for a base that it extends.
	tree.Field
	// guessed are the unset variables in the paths that led to it.
	guessed []string
}

// source is some files, and the folder that their paths start from.
type source struct {
	files   []tree.File
	dir     string
	guessed []string
	depth   int
}

// definitions returns the places that define a service. A later one overrides an earlier one.
func (p *Project) definitions(service string) []definition {
	if _, found := p.defined[service]; !found {
		p.defined[service] = p.definitionsIn(source{files: p.files, dir: p.dir}, service)
	}
	return p.defined[service]
}

func (p *Project) definitionsIn(from source, service string) (found []definition) {
	// The loader has refused any cycle, but a file may have changed since.
	if from.depth > maxReferences {
		return nil
	}
	for _, file := range from.files {
		for _, document := range file.Documents {
			for _, include := range document.Get("include").Elements() {
				found = append(found, p.definitionsIn(p.included(from, include), service)...)
			}
			for _, own := range document.Get("services").All(service) {
				if extends := own.Value.Get("extends"); extends != nil {
					found = append(found, p.bases(source{[]tree.File{file}, from.dir, from.guessed, from.depth + 1}, extends)...)
				}
				found = append(found, definition{own, from.guessed})
			}
		}
	}
	return found
}

func (p *Project) included(from source, include *tree.Node) source {
	return p.follow(from, cmp.Or(include.Get("path"), include), include.Get("project_directory"))
}

func (p *Project) bases(from source, extends *tree.Node) []definition {
	if file := extends.Get("file"); file != nil {
		from = p.follow(from, file, nil)
	}
	base := p.expanded(cmp.Or(extends.Get("service"), extends))
	from.guessed = slices.Concat(from.guessed, base.Guessed)
	return p.definitionsIn(from, base.Text)
}

// follow reads the files at one path, or at a list of them. Dir may be nil.
func (p *Project) follow(from source, paths, dir *tree.Node) source {
	next := source{guessed: from.guessed, depth: from.depth + 1}
	resolve := func(node *tree.Node) string {
		next.guessed = slices.Concat(next.guessed, p.expanded(node).Guessed)
		return p.resolve(from, node)
	}
	if dir != nil {
		next.dir = resolve(dir)
	}
	for node := range paths.Walk {
		if node.Kind != tree.Scalar {
			continue
		}
		name := resolve(node)
		next.files = append(next.files, p.read(name))
		next.dir = cmp.Or(next.dir, filepath.Dir(name))
	}
	return next
}

// read parses a file that the project refers to, once.
func (p *Project) read(path string) tree.File {
	if _, isRead := p.referenced[path]; !isRead {
		p.referenced[path] = tree.ReadFile(path)
	}
	return p.referenced[path]
}

func (p *Project) resolve(from source, node *tree.Node) string {
	path := p.expanded(node).Text
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(from.dir, path)
}

func (p *Project) expanded(path *tree.Node) Expansion {
	if expansion, known := p.paths[path.String()]; known {
		return expansion
	}
	return Expansion{Text: path.String()}
}

// Written returns a service as it is merged, before interpolation, with each value at the place where it was written.
// Its labels are an object. An x- key that was last set to null is left out, where the loader would keep an earlier value.
func (p *Project) Written(service string) *tree.Node {
	var places []tree.Field
	for _, definition := range p.definitions(service) {
		places = append(places, definition.Field)
	}
	merged := locate("", p.find("services", service), places, tree.Pos{File: p.files[0].Name}).Value
	p.addLabelFiles(merged)
	merged.Fields = slices.DeleteFunc(merged.Fields, func(f tree.Field) bool {
		written := fieldsAt(places, f.Key)
		return strings.HasPrefix(f.Key, "x-") && len(written) > 0 && written[len(written)-1].Value.Kind == tree.Null
	})
	return merged
}

// Author returns the service that last sets a key of a service. That is another if the key is inherited through extends.
func (p *Project) Author(service string, keys ...string) string {
	for _, definition := range slices.Backward(p.definitions(service)) {
		places := []tree.Field{definition.Field}
		for _, key := range keys {
			places = fieldsAt(places, key)
		}
		if len(places) > 0 {
			return definition.Key
		}
	}
	return service
}

// locate turns a merged value into a tree. Places are where it may have been written, and around is for a value that has none.
func locate(key string, value any, places []tree.Field, around tree.Pos) tree.Field {
	field := tree.Field{Key: key, Pos: around, Value: &tree.Node{Pos: around}}
	if len(places) > 0 {
		last := places[len(places)-1]
		node := *last.Value
		node.Items, node.Fields = nil, nil
		field.Pos, field.Value = last.Pos, &node
	}
	node := field.Value
	if list, isList := value.([]any); isList && key == "labels" {
		value = labelsByName(list)
	}
	switch value := value.(type) {
	case nil:
		node.Kind = tree.Null
	case model:
		node.Kind = tree.Object
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Fields = append(node.Fields, locate(key, value[key], fieldsAt(places, key), node.Pos))
		}
	case []any:
		node.Kind = tree.List
		// An override appends to a list, or replaces it. Either way, the items are the last ones written.
		var written []tree.Field
		for _, place := range places {
			for _, item := range place.Value.Items {
				written = append(written, tree.Field{Pos: item.Pos, Value: item})
			}
		}
		for i, item := range value {
			at := len(written) - len(value) + i
			node.Items = append(node.Items, locate("", item, written[max(at, 0):max(at+1, 0)], node.Pos).Value)
		}
	default:
		node.Kind = tree.Scalar
		node.Text = textOf(value)
	}
	return field
}

func textOf(scalar any) string {
	switch scalar := scalar.(type) {
	case float64:
		return strconv.FormatFloat(scalar, 'f', -1, 64)
	case time.Time:
		return scalar.Format(time.RFC3339)
	}
	return fmt.Sprint(scalar)
}

func labelsByName(list []any) model {
	labels := model{}
	for _, item := range list {
		name, value, _ := strings.Cut(fmt.Sprint(item), "=")
		labels[name] = value
	}
	return labels
}

// fieldsAt returns a key of each of the places, also where it is written as an item KEY=value of a list.
func fieldsAt(places []tree.Field, key string) (fields []tree.Field) {
	for _, place := range places {
		fields = append(fields, place.Value.All(key)...)
		for _, item := range place.Value.Items {
			if text, found := strings.CutPrefix(item.Text, key+"="); found {
				fields = append(fields, tree.Field{Key: key, Pos: item.Pos, Value: tree.NewScalar(item.Pos, text)})
			}
		}
	}
	return fields
}
