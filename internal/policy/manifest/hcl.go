package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hpad/internal/tree"
	"hpad/scaler"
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

var wordStart = regexp.MustCompile(`[A-Z]`)

// snakeCase spells a field of autoscaling/v2 as HCL does.
func snakeCase(tag string) string {
	if tag == "scaleTargetRef" {
		return "target"
	}
	return strings.ToLower(wordStart.ReplaceAllString(tag, "_$0"))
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

// keysOf lists the HCL keys of T's fields, with some replaced by other names.
func keysOf[T any](renames ...string) []string {
	keys := tree.Tags[T]()
	rename := strings.NewReplacer(renames...)
	for i, tag := range keys {
		keys[i] = rename.Replace(snakeCase(tag))
	}
	return keys
}

// hpaKeys lists what an hpa block takes. The name is its label.
func hpaKeys() []string {
	return slices.Concat(keysOf[Spec]("metrics", "metric", "schedules", "schedule"), keysOf[Metadata]()[1:])
}

// fromHCL rewrites the body of an hpa block.
func (r *rewriter) fromHCL(name, body *tree.Node) *tree.Node {
	r.spell = snakeCase
	metadata := part(body)
	spec := part(body)
	metrics := &tree.Node{Kind: tree.List, Pos: body.Pos}
	schedules := &tree.Node{Kind: tree.List, Pos: body.Pos}
	metadata.Add("name", name)
	for _, f := range r.fields(body, hpaKeys()) {
		switch {
		case f.Key == "target":
			r.addReference(spec, f)
		case f.Key == "metric":
			if metric := r.metric(f, body.Path); metric != nil {
				metrics.Items = append(metrics.Items, metric)
			}
		case f.Key == "schedule":
			if labels, item := r.block(f, body.Path, `schedule "NAME"`); item != nil {
				schedules.Items = append(schedules.Items, withLabel(item, "name", labels[0]))
			}
		case f.Key == "behavior":
			r.addBehavior(spec, f)
		case slices.Contains(keysOf[Metadata](), f.Key):
			metadata.Fields = append(metadata.Fields, f)
		default:
			spec.Fields = append(spec.Fields, f)
		}
	}
	spec.Add("metrics", metrics)
	if schedules.Items != nil {
		spec.Add("schedules", schedules)
	}

	return r.document(metadata, spec)
}

// addReference turns `target "Kind" { name = … }` into an object with a kind.
func (r *rewriter) addReference(parent *tree.Node, f tree.Field) {
	if labels, body := r.block(f, parent.Path, f.Key+` "KIND"`); body != nil {
		parent.Add(f.Key, withLabel(body, "kind", labels[0]))
	}
}

func withLabel(body *tree.Node, key string, label *tree.Node) *tree.Node {
	object := part(body)
	object.Add(key, label)
	object.Fields = append(object.Fields, body.Fields...)
	return object
}

func (r *rewriter) metric(f tree.Field, parent string) *tree.Node {
	labels, body := r.block(f, parent, `metric "TYPE" "NAME"`)
	if body == nil {
		return nil
	}
	metric := part(body)
	metric.Add("type", labels[0])
	kind := MetricType(labels[0].Text)
	if !slices.Contains(kind.Values(), labels[0].Text) {
		return metric // the decoder names the mistake
	}

	// HCL has one flat block for what YAML nests: the metric's own block, its identifier and its target.
	block, target := part(body), part(body)
	identifier := block
	identifierKeys := []string(nil)
	if !scaler.MetricType(kind).IsResource() {
		identifier = part(body)
		identifierKeys = keysOf[Identifier]()[1:]
		block.Add("metric", identifier)
	}
	identifier.Add("name", labels[1])
	block.Add("target", target)
	metric.Add(snakeCase(kind.blockTag()), block)

	targetKeys := keysOf[MetricTarget]()
	for _, f := range r.fields(body, targetKeys, identifierKeys, blockKeys[scaler.MetricType(kind)]) {
		switch {
		case slices.Contains(targetKeys, f.Key):
			target.Fields = append(target.Fields, f)
		case f.Key == "described_object":
			r.addReference(block, f)
		case f.Key == "selector":
			r.addWithRepeats(identifier, f, repeated{"match_expression", "match_expressions", "key", keysOf[Selector]})
		case slices.Contains(identifierKeys, f.Key):
			identifier.Fields = append(identifier.Fields, f)
		default:
			block.Fields = append(block.Fields, f)
		}
	}
	r.implyTargetType(target, kind)
	return metric
}

// blockKeys has what only one type of metric takes.
var blockKeys = map[scaler.MetricType][]string{
	scaler.ContainerResourceMetric: {"container"},
	scaler.ObjectMetric:            {"described_object"},
}

func (r *rewriter) addBehavior(spec *tree.Node, f tree.Field) {
	_, body := r.block(f, spec.Path, f.Key)
	if body == nil {
		return
	}
	behavior := part(body)
	for _, direction := range r.fields(body, keysOf[Behavior]()) {
		r.addWithRepeats(behavior, direction, repeated{"policy", "policies", "type", keysOf[Rules]})
	}
	spec.Add(f.Key, behavior)
}

// repeated describes a block that stands for one item of a list, and whose label is one of the item's fields.
type repeated struct {
	block, list, label string
	// siblings lists the keys of the object that has the list.
	siblings func(renames ...string) []string
}

// addWithRepeats adds the block f to parent, with its repeated blocks gathered into their list.
func (r *rewriter) addWithRepeats(parent *tree.Node, f tree.Field, repeat repeated) {
	_, body := r.block(f, parent.Path, f.Key)
	if body == nil {
		return
	}
	object := part(body)
	list := &tree.Node{Kind: tree.List, Pos: body.Pos}
	for _, f := range r.fields(body, repeat.siblings(repeat.list, repeat.block)) {
		if f.Key != repeat.block {
			object.Fields = append(object.Fields, f)
		} else if labels, item := r.block(f, body.Path, fmt.Sprintf("%s %q", f.Key, strings.ToUpper(repeat.label))); item != nil {
			list.Items = append(list.Items, withLabel(item, repeat.label, labels[0]))
		}
	}
	if list.Items != nil {
		object.Add(repeat.list, list)
	}
	parent.Add(f.Key, object)
}
