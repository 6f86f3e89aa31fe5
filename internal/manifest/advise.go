package manifest

import (
	"slices"

	"hpad/internal/tree"
	"hpad/scaler"
)

// advise warns of what is valid, but will disappoint.
func (v validator) advise(spec Spec) {
	if *spec.MinReplicas == spec.MaxReplicas && spec.Schedules == nil {
		v.Warnf("spec.maxReplicas", "equals %s, so the count can never change", v.Key("minReplicas"))
	}
	isNotMemory := func(m Metric) bool { return m.resource() == nil || scaler.Resource(m.resource().Name) != scaler.Memory }
	if !slices.ContainsFunc(spec.Metrics, isNotMemory) {
		v.Warnf("spec.metrics[0]", "memory is the only metric: most programs keep their memory when load falls or replicas are added, so the count tends to rise and stay there")
	}
	for i, m := range spec.Metrics {
		path := tree.Join(tree.Index("spec.metrics", i), m.Type.blockTag())
		_, target := m.nameAndTarget()
		if used := m.givenLevels()[0]; used.kind != scaler.TargetType(target.Type) {
			v.Warnf(path+".target.type", "says %s, but %s is given, and that is what counts: write %s", target.Type, v.Key(used.tag), used.kind)
		}
		if custom := m.Custom(); custom != nil && custom.Metric.Query != "" && len(custom.Metric.Selector.Requirements()) > 0 {
			v.Warnf(path+".metric.selector", "is not applied to a query: put its labels in the query")
		}
	}
}
