package manifest

import (
	"cmp"
	"slices"
	"strings"

	"hpad/internal/tree"
)

func (v validator) metric(path string, m Metric) {
	if !v.required(path+".type", string(m.Type)) {
		return
	}
	presentTypes := m.presentTypes()
	for _, other := range presentTypes {
		if other != m.Type {
			v.Errorf(tree.Join(path, other.blockTag()), "does not belong in a metric of type %s", m.Type)
		}
	}
	path = tree.Join(path, m.Type.blockTag())
	if !slices.Contains(presentTypes, m.Type) {
		v.Errorf(path, "is required in a metric of type %s", m.Type)
	}
	if !slices.Equal(presentTypes, []MetricType{m.Type}) {
		return
	}

	if custom := m.Custom(); custom != nil {
		v.identifier(path+".metric", custom.Metric, m)
	} else {
		v.required(path+".name", string(m.resource().Name))
	}
	if m.ContainerResource != nil {
		v.required(path+".container", m.ContainerResource.Container)
	}
	if m.Object != nil {
		v.reference(path+".describedObject", m.Object.DescribedObject)
	}
	v.level(path+".target", m)
}

func (v validator) identifier(path string, id Identifier, m Metric) {
	v.required(path+".name", id.Name)
	if id.ReplicaLabel != "" && m.Pods == nil {
		v.Errorf(path+".replicaLabel", "applies only to a Pods metric")
	}
	v.scrape(path, id, m)
	v.redis(path, id, m)
	if id.Selector == nil {
		return
	}
	for i, requirement := range id.Selector.MatchExpressions {
		path := tree.Index(path+".selector.matchExpressions", i)
		v.required(path+".key", requirement.Key)
		takesValues := requirement.Operator == In || requirement.Operator == NotIn
		if v.required(path+".operator", string(requirement.Operator)) && takesValues != (len(requirement.Values) > 0) {
			v.Errorf(path+".values", "must be given with In and NotIn, and only with those")
		}
	}
}

func (v validator) scrape(path string, id Identifier, m Metric) {
	if id.Source != ScrapeSource {
		for tag, value := range map[string]string{"port": id.Port, "path": id.Path} {
			if value != "" {
				v.Errorf(tree.Join(path, tag), "applies only with the source %s", ScrapeSource)
			}
		}
		return
	}
	if m.Pods == nil {
		v.Errorf(path+".source", "%s reads each replica, so it needs a metric of type Pods", ScrapeSource)
	}
	for tag, value := range map[string]string{"query": id.Query, "replicaLabel": id.ReplicaLabel, "onEmpty": string(id.OnEmpty)} {
		if value != "" {
			v.Errorf(tree.Join(path, tag), "does not apply to the source %s, which takes a series' name and a selector", ScrapeSource)
		}
	}
	if id.Path != "" && !strings.HasPrefix(id.Path, "/") {
		v.Errorf(path+".path", "must start with /")
	}
}

// redis checks only the source named redis. Any other source may be a Redis server too, but only the agent's config says so.
func (v validator) redis(path string, id Identifier, m Metric) {
	switch {
	case id.Source == RedisSource && (m.Pods != nil || id.Query != ""):
		v.Errorf(path+".source", RedisRule)
	case id.Source == RedisSource && m.LacksObjectKey():
		v.Errorf(path+".keys", RedisObjectRule)
	case (id.Keys != nil || id.Group != "") && (id.Source == "" || id.Source == ScrapeSource):
		v.Errorf(path+".source", "keys and group are for Redis: set source to %s, or to the name of a redis block", RedisSource)
	case id.Keys != nil && (len(id.Keys) == 0 || slices.Contains(id.Keys, "")):
		v.Errorf(path+".keys", "must list one or more keys, none of them empty")
	}
}

func (v validator) level(path string, m Metric) {
	var keys []string
	for _, field := range m.Type.targetFields() {
		if v.Faulted(tree.Join(path, field.tag)) {
			return
		}
		keys = append(keys, cmp.Or(v.levelNames[tree.Join(string(m.Type), field.tag)], v.levelNames[field.tag], v.Key(field.tag)))
	}
	given := m.givenLevels()
	switch {
	case len(given) == 0:
		v.Errorf(path, "a metric of type %s needs %s", m.Type, strings.Join(keys, " or "))
		return
	case len(given) > 1:
		v.Errorf(path, "takes %s, not both", strings.Join(keys, " or "))
		return
	}
	_, target := m.nameAndTarget()
	v.required(path+".type", string(target.Type))
	if level := m.Compile().Target; level.Utilization <= 0 && level.Value <= 0 {
		v.Errorf(tree.Join(path, given[0].tag), "must be above 0")
	}
}

// isMalformed reports whether a metric cannot be compiled. The validator reports that once, at the metric.
func (m Metric) isMalformed() bool {
	return !slices.Equal(m.presentTypes(), []MetricType{m.Type}) || len(m.givenLevels()) != 1
}
