package manifest

import (
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"hpad/internal/quantity"
	"hpad/scaler"
)

// WriteHCL writes policies in the form that readHCL reads.
func WriteHCL(w io.Writer, hpas []HPA) error {
	file := hclwrite.NewEmptyFile()
	for i, hpa := range hpas {
		if i > 0 {
			file.Body().AppendNewline()
		}
		hclBody{file.Body()}.block("hpa", hpa.Metadata.Name).hpa(hpa)
	}
	_, err := w.Write(hclwrite.Format(file.Bytes()))
	return err
}

// hclBody writes the fields that are set, each under the HCL spelling of its tag.
type hclBody struct{ *hclwrite.Body }

func (b hclBody) hpa(h HPA) {
	b.text("namespace", h.Metadata.Namespace)
	b.labels("labels", h.Metadata.Labels)
	b.labels("annotations", h.Metadata.Annotations)
	b.number("minReplicas", h.Spec.MinReplicas)
	b.number("maxReplicas", &h.Spec.MaxReplicas)
	b.number("syncPeriodSeconds", h.Spec.SyncPeriodSeconds)
	b.boolean("restoreAfterDeploy", h.Spec.RestoreAfterDeploy)
	b.boolean("allowSharedVolumes", h.Spec.AllowSharedVolumes)
	b.AppendNewline()
	b.reference("scaleTargetRef", h.Spec.ScaleTargetRef)
	for _, metric := range h.Spec.Metrics {
		b.AppendNewline()
		b.metric(metric)
	}
	if behavior := h.Spec.Behavior; behavior != nil {
		b.AppendNewline()
		block := b.block("behavior")
		block.block("scaleUp").rules(behavior.ScaleUp)
		block.block("scaleDown").rules(behavior.ScaleDown)
	}
	b.extras(h.Spec)
}

func (b hclBody) extras(spec Spec) {
	if a := spec.Activation; a != nil {
		b.AppendNewline()
		block := b.block("activation")
		block.text("metric", a.Metric)
		block.quantity("value", a.Value)
		block.number("idleSeconds", a.IdleSeconds)
	}
	if f := spec.Fallback; f != nil {
		b.AppendNewline()
		block := b.block("fallback")
		block.number("replicas", &f.Replicas)
		block.number("afterSeconds", f.AfterSeconds)
	}
	for _, s := range spec.Schedules {
		b.AppendNewline()
		block := b.block("schedule", s.Name)
		block.text("timeZone", s.TimeZone)
		block.text("start", s.Start)
		block.text("end", s.End)
		block.number("minReplicas", s.MinReplicas)
		block.number("maxReplicas", s.MaxReplicas)
		block.boolean("noScaleDown", s.NoScaleDown)
	}
}

func (b hclBody) reference(tag string, ref Reference) {
	block := b.block(tag, ref.Kind)
	block.text("name", ref.Name)
	block.text("apiVersion", ref.APIVersion)
}

func (b hclBody) metric(m Metric) {
	name, target := m.nameAndTarget()
	block := b.block("metric", string(m.Type), name)
	if m.ContainerResource != nil {
		block.text("container", m.ContainerResource.Container)
	}
	if custom := m.Custom(); custom != nil {
		block.text("query", custom.Metric.Query)
		block.text("source", custom.Metric.Source)
		block.text("replicaLabel", custom.Metric.ReplicaLabel)
		block.text("port", custom.Metric.Port)
		block.text("path", custom.Metric.Path)
		block.list("keys", custom.Metric.Keys)
		block.text("group", custom.Metric.Group)
		block.text("onEmpty", string(custom.Metric.OnEmpty))
	}
	block.number("averageUtilization", target.AverageUtilization)
	block.quantity("averageValue", target.AverageValue)
	block.quantity("value", target.Value)
	if implied := m.Type.impliedTargetType(func(tag string) bool { return block.GetAttribute(snakeCase(tag)) != nil }); implied != scaler.TargetType(target.Type) {
		block.text("type", string(target.Type))
	}
	if m.Object != nil {
		block.reference("describedObject", m.Object.DescribedObject)
	}
	if custom := m.Custom(); custom != nil && custom.Metric.Selector != nil {
		block.block("selector").selector(custom.Metric.Selector)
	}
}

func (b hclBody) selector(s *Selector) {
	b.labels("matchLabels", s.MatchLabels)
	for _, requirement := range s.MatchExpressions {
		block := b.block("matchExpression", requirement.Key)
		block.text("operator", string(requirement.Operator))
		block.list("values", requirement.Values)
	}
}

func (b hclBody) rules(r *Rules) {
	b.number("stabilizationWindowSeconds", r.StabilizationWindowSeconds)
	b.text("selectPolicy", string(r.SelectPolicy))
	b.quantity("tolerance", r.Tolerance)
	for _, limit := range r.Policies {
		block := b.block("policy", string(limit.Type))
		block.number("value", &limit.Value)
		block.number("periodSeconds", &limit.PeriodSeconds)
	}
	if burst := r.Burst; burst != nil {
		block := b.block("burst")
		block.text("metric", burst.Metric)
		block.number("thresholdPercent", burst.ThresholdPercent)
		block.quantity("saturation", burst.Saturation)
		block.number("factor", burst.Factor)
		block.number("settleSeconds", burst.SettleSeconds)
		block.number("holdSeconds", burst.HoldSeconds)
	}
}

func (b hclBody) block(tag string, labels ...string) hclBody {
	return hclBody{b.AppendNewBlock(snakeCase(tag), labels).Body()}
}

func (b hclBody) text(tag, value string) {
	if value != "" {
		b.SetAttributeValue(snakeCase(tag), cty.StringVal(value))
	}
}

func (b hclBody) list(tag string, items []string) {
	var values []cty.Value
	for _, item := range items {
		values = append(values, cty.StringVal(item))
	}
	if values != nil {
		b.SetAttributeValue(snakeCase(tag), cty.TupleVal(values))
	}
}

func (b hclBody) boolean(tag string, value *bool) {
	if value != nil {
		b.SetAttributeValue(snakeCase(tag), cty.BoolVal(*value))
	}
}

func (b hclBody) number(tag string, value *int) {
	if value != nil {
		b.SetAttributeValue(snakeCase(tag), cty.NumberIntVal(int64(*value)))
	}
}

func (b hclBody) quantity(tag string, value *quantity.Quantity) {
	if value == nil {
		return
	}
	if whole, err := strconv.Atoi(value.String()); err == nil {
		b.number(tag, &whole)
	} else {
		b.text(tag, value.String())
	}
}

// labels quotes every key, since HCL takes a bare "for" at the start of an object for a loop.
func (b hclBody) labels(tag string, labels map[string]string) {
	var entries []hclwrite.ObjectAttrTokens
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		entries = append(entries, hclwrite.ObjectAttrTokens{
			Name: hclwrite.TokensForValue(cty.StringVal(key)), Value: hclwrite.TokensForValue(cty.StringVal(labels[key])),
		})
	}
	if entries != nil {
		b.SetAttributeRaw(snakeCase(tag), hclwrite.TokensForObject(entries))
	}
}
