package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"hpad/internal/tree"
)

// A cluster keeps in these annotations what an older version has no field for.
const (
	annotationPrefix   = "autoscaling.alpha.kubernetes.io/"
	metricsAnnotation  = annotationPrefix + "metrics"
	behaviorAnnotation = annotationPrefix + "behavior"
)

// movedFields says, for each block of a v2beta1 metric, where v2 has each of its fields.
var movedFields = map[string]map[string]string{
	"resource":          {"name": "name", "targetAverageUtilization": "target.averageUtilization", "targetAverageValue": "target.averageValue"},
	"containerResource": {"name": "name", "container": "container", "targetAverageUtilization": "target.averageUtilization", "targetAverageValue": "target.averageValue"},
	"pods":              {"metricName": "metric.name", "selector": "metric.selector", "targetAverageValue": "target.averageValue"},
	"object":            {"target": "describedObject", "metricName": "metric.name", "selector": "metric.selector", "targetValue": "target.value", "averageValue": "target.averageValue"},
	"external":          {"metricName": "metric.name", "metricSelector": "metric.selector", "targetValue": "target.value", "targetAverageValue": "target.averageValue"},
}

// versionOf names the version of each field that only some versions have, so that a message can point out a mix of versions.
var versionOf = map[string]string{
	"targetCPUUtilizationPercentage": v1,
	"targetAverageUtilization":       v2beta1, "targetAverageValue": v2beta1, "targetValue": v2beta1, "metricName": v2beta1, "metricSelector": v2beta1,
	"describedObject": APIVersion, "behavior": APIVersion,
}

// fromOlderVersion rewrites a document of autoscaling/v1 or v2beta1, in place.
func (r *rewriter) fromOlderVersion(document *tree.Node, path, version string) {
	r.levelNames = map[string]string{"averageUtilization": "targetAverageUtilization", "averageValue": "targetAverageValue", "value": "targetValue", "Object.averageValue": "averageValue"}
	spec := document.Get("spec")
	if spec == nil || spec.Kind != tree.Object {
		return
	}
	spec.Path = tree.Join(path, "spec")
	const cpuField = "targetCPUUtilizationPercentage"
	known := []string{"scaleTargetRef", "minReplicas", "maxReplicas", "metrics"}
	if version == v1 {
		known[len(known)-1] = cpuField
	}
	spec.Fields = r.fields(spec, known)

	if metrics := spec.Get("metrics"); metrics != nil {
		r.moveMetrics(metrics, tree.Join(spec.Path, "metrics"))
	}
	if version == v1 {
		metrics := cmp.Or(r.annotation(document, path, metricsAnnotation), &tree.Node{Kind: tree.List, Pos: spec.Pos})
		r.moveMetrics(metrics, metrics.Path)
		if percent := spec.Get(cpuField); percent != nil && percent.Kind != tree.Null {
			metrics.Items = append(metrics.Items, cpuMetric(percent, tree.Join(spec.Path, cpuField)))
		}
		spec.Fields = slices.DeleteFunc(spec.Fields, func(f tree.Field) bool { return f.Key == cpuField })
		spec.Add("metrics", metrics)
	}
	if behavior := r.annotation(document, path, behaviorAnnotation); behavior != nil {
		// A cluster writes this annotation from a Go type without tags, so its keys start with capitals.
		for node := range behavior.Walk {
			for i, f := range node.Fields {
				node.Fields[i].Key = lowerFirst(f.Key)
			}
		}
		spec.Add("behavior", behavior)
	}
	r.dropVersionAnnotations(document, path, false)
}

// moveTolerances reads the annotations in which a cluster keeps the tolerances of an autoscaling/v2beta2 document.
func (r *rewriter) moveTolerances(document *tree.Node, path string) {
	spec := document.Get("spec")
	for _, direction := range []struct{ annotation, field string }{{"scale-up-tolerance", "scaleUp"}, {"scale-down-tolerance", "scaleDown"}} {
		name := annotationPrefix + direction.annotation
		if tolerance := document.Get("metadata", "annotations", name); tolerance != nil && spec != nil {
			tolerance.Path = annotationPath(path, name)
			put(spec, "behavior."+direction.field+".tolerance", tolerance)
		}
	}
}

func annotationPath(path, name string) string {
	return tree.Join(path, `metadata.annotations["`+name+`"]`)
}

// annotation parses the JSON in an annotation, and returns nil if there is none.
func (r *rewriter) annotation(document *tree.Node, path, name string) *tree.Node {
	text := document.Get("metadata", "annotations", name)
	if text == nil {
		return nil
	}
	value, problems := tree.ReadEmbedded(text, annotationPath(path, name))
	r.problems = append(r.problems, problems...)
	if value != nil {
		value.Path = annotationPath(path, name)
	}
	return value
}

// dropVersionAnnotations removes the annotations under annotationPrefix, as a cluster does.
// If unread is set, it warns of the metrics and behavior annotations. The others only hold status.
func (r *rewriter) dropVersionAnnotations(document *tree.Node, path string, unread bool) {
	annotations := document.Get("metadata", "annotations")
	if annotations == nil {
		return
	}
	annotations.Fields = slices.DeleteFunc(annotations.Fields, func(f tree.Field) bool {
		if unread && (f.Key == metricsAnnotation || f.Key == behaviorAnnotation) {
			r.problems.Warnf(f.Pos, annotationPath(path, f.Key), "has no effect in this version: use spec.%s", strings.TrimPrefix(f.Key, annotationPrefix))
		}
		return strings.HasPrefix(f.Key, annotationPrefix)
	})
}

func cpuMetric(percent *tree.Node, path string) *tree.Node {
	percent.Path = path
	metric := emptyObjectAt(percent)
	put(metric, "type", tree.NewScalar(percent.Pos, "Resource"))
	put(metric, "resource.name", tree.NewScalar(percent.Pos, "cpu"))
	put(metric, "resource.target.type", tree.NewScalar(percent.Pos, "Utilization"))
	put(metric, "resource.target.averageUtilization", percent)
	return metric
}

func (r *rewriter) moveMetrics(list *tree.Node, path string) {
	for i, metric := range list.Items {
		for j, f := range metric.Fields {
			if moves := movedFields[f.Key]; moves != nil && f.Value.Kind == tree.Object {
				f.Value.Pos = f.Pos
				f.Value.Path = tree.Join(tree.Index(path, i), f.Key)
				metric.Fields[j].Value = r.moveBlock(f.Value, moves, MetricType(strings.ToUpper(f.Key[:1])+f.Key[1:]))
			}
		}
	}
}

func (r *rewriter) moveBlock(old *tree.Node, moves map[string]string, kind MetricType) *tree.Node {
	block := emptyObjectAt(old)
	target := emptyObjectAt(old)
	block.Add("target", target)
	// An empty name is reported as missing, under the path that this version has for it.
	if moves["metricName"] != "" && !slices.ContainsFunc(old.Fields, func(f tree.Field) bool { return tree.Nearest(f.Key, []string{"metricName"}) != "" }) {
		old.Add("metricName", tree.NewScalar(old.Pos, ""))
	}
	for _, f := range r.fields(old, slices.Sorted(maps.Keys(moves))) {
		if f.Value.Kind != tree.Null {
			f.Value.Path = tree.Join(old.Path, f.Key)
			put(block, moves[f.Key], f.Value)
		}
	}
	r.implyTargetType(target, kind)
	return block
}
