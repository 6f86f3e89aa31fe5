package manifest

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"hpad/internal/tree"
)

// The longest window, period of a rate limit, and sync period.
const (
	MaxWindowSeconds = 3600
	MaxPeriodSeconds = 1800
	MaxSyncSeconds   = 3600
)

// Names become file names and log fields, so they hold nothing that a path or a terminal acts on.
var (
	validName      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,252}$`)
	validNamespace = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)
)

// validator checks a decoded policy. Paths are those of autoscaling/v2, whatever the file's format:
// the decoder knows where each of them was written.
type validator struct {
	*tree.Decoder
	levelNames map[string]string
}

func (v validator) hpa(h *HPA) {
	if v.required("metadata.name", h.Metadata.Name) && !validName.MatchString(h.Metadata.Name) {
		v.Errorf("metadata.name", "must be up to 253 letters, digits and _.- that start with a letter or digit")
	}
	if h.Metadata.Namespace != "" && !validNamespace.MatchString(h.Metadata.Namespace) {
		v.Errorf("metadata.namespace", "must be up to 128 letters, digits and _- that start with a letter or digit")
	}
	spec := h.Spec
	v.target("spec.scaleTargetRef", spec.ScaleTargetRef)
	v.bounds(spec)
	if spec.SyncPeriodSeconds != nil {
		v.between("spec.syncPeriodSeconds", *spec.SyncPeriodSeconds, 1, MaxSyncSeconds)
	}
	for i, metric := range spec.Metrics {
		v.metric(tree.Index("spec.metrics", i), metric)
	}
	v.extras(spec)
	if spec.Behavior != nil {
		v.rules("spec.behavior.scaleUp", spec.Behavior.ScaleUp)
		v.rules("spec.behavior.scaleDown", spec.Behavior.ScaleDown)
		v.burst(spec)
	}
}

func (v validator) target(path string, ref Reference) {
	if ref == (Reference{}) {
		v.Errorf(path, "is required")
		return
	}
	if !v.reference(path, ref) {
		return
	}
	parent, child := SplitName(ref.Name)
	switch meant := tree.Nearest(ref.Kind, slices.Concat(OwnKinds, ClusterKinds)); {
	case meant != "" && meant != ref.Kind:
		v.Errorf(path+".kind", "unknown kind %q; did you mean %q?", ref.Kind, meant)
	case ref.Kind == ComposeService && (parent == "" || child == "" || strings.Contains(parent, "/")):
		v.Errorf(path+".name", "must be project/service; `docker compose ls` lists the projects")
	case ref.Kind == NomadGroup && (parent == "" || strings.HasSuffix(ref.Name, "/")):
		v.Errorf(path+".name", "must be job/group, or the job alone if it has one group")
	}
}

func (v validator) reference(path string, ref Reference) bool {
	hasKind := v.required(path+".kind", ref.Kind)
	hasName := v.required(path+".name", ref.Name)
	return hasKind && hasName
}

func (v validator) bounds(spec Spec) {
	if spec.MaxReplicas < 1 {
		v.Errorf("spec.maxReplicas", "is required, and must be at least 1")
	}
	if spec.MinReplicas == nil {
		return
	}
	switch least := *spec.MinReplicas; {
	case least < 0:
		v.Errorf("spec.minReplicas", "must not be negative")
	case least > spec.MaxReplicas:
		v.Errorf("spec.maxReplicas", "must be at least %s, which is %d", v.Key("minReplicas"), least)
	case least == 0 && !slices.ContainsFunc(spec.Metrics, Metric.survivesZero):
		v.Errorf("spec.minReplicas", zeroRule)
	}
}

func (v validator) metric(path string, m Metric) {
	if !v.required(path+".type", string(m.Type)) {
		return
	}
	filled := m.filled()
	for _, other := range filled {
		if other != m.Type {
			v.Errorf(tree.Join(path, other.blockTag()), "does not belong in a metric of type %s", m.Type)
		}
	}
	path = tree.Join(path, m.Type.blockTag())
	if !slices.Contains(filled, m.Type) {
		v.Errorf(path, "is required in a metric of type %s", m.Type)
	}
	if !slices.Equal(filled, []MetricType{m.Type}) {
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

// redis checks what it can without the agent's config, in which any other name may be a Redis server's too.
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

func (v validator) rules(path string, rules *Rules) {
	if rules == nil {
		return
	}
	if rules.StabilizationWindowSeconds != nil {
		v.between(path+".stabilizationWindowSeconds", *rules.StabilizationWindowSeconds, 0, MaxWindowSeconds)
	}
	if rules.Tolerance != nil && rules.Tolerance.Float() < 0 {
		v.Errorf(path+".tolerance", "must not be negative")
	}
	if rules.Policies != nil && len(rules.Policies) == 0 {
		v.Errorf(path+".policies", "is empty: leave it out for the defaults, or set %s to Disabled", v.Key("selectPolicy"))
	}
	for i, limit := range rules.Policies {
		path := tree.Index(path+".policies", i)
		v.required(path+".type", string(limit.Type))
		v.between(path+".value", limit.Value, 1, math.MaxInt32)
		v.between(path+".periodSeconds", limit.PeriodSeconds, 1, MaxPeriodSeconds)
	}
}

func (v validator) required(path, value string) bool {
	if value == "" {
		v.Errorf(path, "is required")
	}
	return value != ""
}

func (v validator) between(path string, value, least, most int) {
	switch {
	case value < least && most == math.MaxInt32:
		v.Errorf(path, "must be at least %d", least)
	case value < least || value > most:
		v.Errorf(path, "must be from %d to %d", least, most)
	}
}
