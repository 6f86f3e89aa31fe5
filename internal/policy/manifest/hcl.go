package manifest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"hpad/internal/tree"
)

// readHCL reads a policy file, a Nomad job file or a Nomad Autoscaler policy file.
func (s *Set) readHCL(file *tree.Node) {
	if file.Get("job") != nil {
		s.readJobs(file)
		return
	}
	for _, f := range file.Fields {
		if s.Problems.IsFull() {
			return
		}
		var r rewriter
		switch f.Key {
		case "hpa":
			if labels, body := r.block(f, "", `hpa "NAME"`); body != nil {
				document := r.fromHCL(labels[0], body)
				s.readHPA(document, "", r)
				continue
			}
		case "scaling":
			if labels, body := r.block(f, "", `scaling "NAME"`); body != nil {
				s.Autoscalers = append(s.Autoscalers, ScalingBlock{Name: labels[0].Text, Body: body})
			}
		default:
			r.problems.Errorf(f.Pos, f.Key, "unknown block; %s", tree.Suggest(f.Key, []string{"hpa", "job"}))
		}
		s.Problems = append(s.Problems, r.problems...)
	}
}

// block splits a block into its labels and body. Form shows how it is written, with each label quoted.
func (r *rewriter) block(f tree.Field, parent, form string) (labels []*tree.Node, body *tree.Node) {
	path := tree.Join(parent, f.Key)
	node := f.Value
	for range strings.Count(form, `"`) / 2 {
		if len(node.Fields) != 1 || node.Fields[0].Value.Kind != tree.Object {
			node = &tree.Node{}
			break
		}
		label := node.Fields[0]
		labels = append(labels, tree.NewScalar(label.Pos, label.Key))
		path = fmt.Sprintf("%s[%.253q]", path, label.Key)
		node = label.Value
	}
	if node.Kind != tree.Object {
		r.problems.Errorf(f.Pos, tree.Join(parent, f.Key), "must be a block: %s { … }", form)
		return nil, nil
	}
	for _, label := range labels {
		label.Path = path
	}
	return labels, &tree.Node{Kind: tree.Object, Pos: f.Pos, Path: path, Fields: node.Fields}
}

// fromHCL rewrites the body of an hpa block as a document.
func (r *rewriter) fromHCL(name, body *tree.Node) *tree.Node {
	r.spell = hclKey
	hpa := r.object(hpaSchema, []*tree.Node{name}, body)
	return r.document(hpa.Get("metadata"), hpa.Get("spec"))
}

// object rewrites a block as the object that JSON has for the same struct.
func (r *rewriter) object(schema *blockSchema, labels []*tree.Node, body *tree.Node) *tree.Node {
	object := emptyObjectAt(body)
	if len(schema.variants) > 0 {
		variant, known := schema.variants[labels[0].Text]
		if !known {
			object.Add(schema.labels[0].key, labels[0]) // The decoder reports the unknown value.
			return object
		}
		schema = variant
	}
	for _, f := range schema.inlined {
		object.Get(f.parents...).Add(f.key, emptyObjectAt(body))
	}
	for i, f := range schema.labels {
		object.Get(f.parents...).Add(f.key, labels[i])
	}
	if !schema.bodyNeedsRewrite() {
		object.Fields = append(object.Fields, body.Fields...)
		return object
	}
	for _, written := range r.fields(body, schema.keys) {
		f := schema.fields[slices.IndexFunc(schema.fields, func(f fieldSchema) bool { return f.key == written.Key })]
		r.addField(object.Get(f.parents...), f, written)
	}
	if schema.goType == reflect.TypeFor[Metric]() {
		kind := MetricType(labels[0].Text)
		r.implyTargetType(object.Get(hclKey(kind.blockTag()), "target"), kind)
	}
	return object
}

// addField adds an attribute or a block to the object that holds it in JSON.
func (r *rewriter) addField(parent *tree.Node, f fieldSchema, written tree.Field) {
	key := hclKey(f.jsonName)
	if !f.needsRewrite() {
		parent.Fields = append(parent.Fields, tree.Field{Key: key, Pos: written.Pos, Value: written.Value})
		return
	}
	labels, body := r.block(written, parent.Path, f.form())
	if body == nil {
		return
	}
	object := r.object(f.block, labels, body)
	if !f.repeated {
		parent.Add(key, object)
		return
	}
	if parent.Get(key) == nil {
		parent.Add(key, &tree.Node{Kind: tree.List, Pos: parent.Pos})
	}
	list := parent.Get(key)
	list.Items = append(list.Items, object)
}
