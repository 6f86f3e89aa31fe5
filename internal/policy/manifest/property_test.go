package manifest_test

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"hpad/internal/policy/manifest"
	"hpad/internal/policy/migrate"
	"hpad/internal/quantity"
	"hpad/internal/testutil/seeded"
)

var writers = map[string]func(io.Writer, []manifest.HPA) error{
	"written.json": func(w io.Writer, hpas []manifest.HPA) error { return manifest.WriteJSON(w, manifest.NewList(hpas)) },
	"written.yaml": func(w io.Writer, hpas []manifest.HPA) error { return manifest.WriteYAML(w, hpas...) },
	"written.hcl":  manifest.WriteHCL,
}

// survivesEachFormat checks that a valid policy reads back the same from everything that convert writes.
func survivesEachFormat(t interface{ Fatalf(string, ...any) }, hpa manifest.HPA) {
	var want bytes.Buffer
	if err := manifest.WriteJSON(&want, []manifest.HPA{hpa}); err != nil {
		t.Fatalf("%v", err)
	}
	for name, write := range writers {
		// HCL's strings are always in Unicode's composed form.
		if name == "written.hcl" && !norm.NFC.IsNormal(want.Bytes()) {
			continue
		}
		var text bytes.Buffer
		if err := write(&text, []manifest.HPA{hpa}); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := asJSON(t, name, text.String()); got != want.String() {
			t.Fatalf("%s\nreads as %s\nwant %s", &text, got, &want)
		}
	}
}

func TestConvertLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		drawn := drawHPA(t)
		var text bytes.Buffer
		if err := manifest.WriteJSON(&text, drawn); err != nil {
			t.Fatal(err)
		}
		set := manifest.Read("drawn.json", &text)
		if len(set.HPAs) != 1 {
			t.Fatal(set.Problems)
		}
		// Reading may only add defaults, so without those it must give back what was drawn.
		read := set.HPAs[0]
		read.Spec.Behavior = drawn.Spec.Behavior
		var want, got bytes.Buffer
		if _, _ = manifest.WriteJSON(&want, drawn), manifest.WriteJSON(&got, read); got.String() != want.String() {
			t.Fatalf("got %s\nwant %s", &got, &want)
		}
		survivesEachFormat(t, set.HPAs[0])
	})
}

// FuzzRead holds that no input crashes a reader, that each refusal has its place, and that what is accepted converts.
func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add(header("v1", behaviorAnnotation+", autoscaling.alpha.kubernetes.io/metrics: '["+metricsV2beta1+"]'"))
	scripts, _ := filepath.Glob("../../../cmd/hpad/testdata/*.txtar")
	for _, script := range scripts {
		archive, err := txtar.ParseFile(script)
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range archive.Files {
			if ext := filepath.Ext(file.Name); ext == ".yaml" || ext == ".hcl" {
				f.Add(string(file.Data))
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		set := manifest.Read("input", strings.NewReader(text))
		for _, problem := range set.Problems {
			if problem.Pos.Line < 1 || problem.Pos.Column < 1 {
				t.Fatalf("no place: %s", problem)
			}
		}
		for _, block := range set.Autoscalers {
			if result := migrate.Convert(block); result.HPA != nil {
				set.HPAs = append(set.HPAs, *result.HPA)
			}
		}
		for _, hpa := range set.HPAs {
			hpa.Spec.Policy()
			survivesEachFormat(t, hpa)
		}
	})
}

// awkward is text made of what means something in one of the formats.
var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", "for", "null", "no", "0x1", "1", "~", "<<", " ", "\n", "\r", "\t", `"`, "'", `\`, "$", "${", "%", "%{", "}", "#", ": ", "- ", "é", "😀", "\x1b", "\x7f", "\u0085", "\u2028", "\ufeff"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5).Draw(t, "pieces"), "")
})

func maybe[T any](t *rapid.T, from *rapid.Generator[T]) (value T) {
	if rapid.Bool().Draw(t, "given") {
		value = from.Draw(t, "value")
	}
	return value
}

func oneOf[T interface {
	~string
	Values() []string
}](t *rapid.T) T {
	return T(rapid.SampledFrom(T("").Values()).Draw(t, "word"))
}

var amounts = rapid.Map(rapid.SampledFrom([]string{"1", "0.001", "1500m", "2k", "1e3", "128Mi", "1.5Gi", "123456789012", "5n"}), func(text string) *quantity.Quantity {
	amount, _ := quantity.Parse(text)
	return &amount
})

func drawHPA(t *rapid.T) manifest.HPA {
	labels, counts := rapid.MapOfN(awkward, awkward, 1, 3), rapid.Ptr(rapid.IntRange(1, 9), false)
	hpa := manifest.HPA{
		APIVersion: manifest.APIVersion, Kind: manifest.Kind,
		Metadata: manifest.Metadata{Name: "web", Namespace: maybe(t, rapid.Just("007")), Labels: maybe(t, labels), Annotations: maybe(t, labels)},
		Spec: manifest.Spec{
			ScaleTargetRef: manifest.Reference{APIVersion: maybe(t, awkward), Kind: "Deployment", Name: awkward.Draw(t, "name")},
			MinReplicas:    counts.Draw(t, "min"), MaxReplicas: 10, SyncPeriodSeconds: maybe(t, counts), RestoreAfterDeploy: rapid.Ptr(rapid.Bool(), true).Draw(t, "restore"),
			AllowSharedVolumes: rapid.Ptr(rapid.Bool(), true).Draw(t, "share"),
			Metrics:            rapid.SliceOfN(rapid.Custom(drawMetric), 1, 3).Draw(t, "metrics"),
		},
	}
	rules := rapid.Custom(func(t *rapid.T) *manifest.Rules {
		limit := rapid.Custom(func(t *rapid.T) manifest.RateLimit {
			return manifest.RateLimit{Type: oneOf[manifest.RateUnit](t), Value: *counts.Draw(t, "value"), PeriodSeconds: *counts.Draw(t, "period")}
		})
		return &manifest.Rules{
			StabilizationWindowSeconds: maybe(t, counts), SelectPolicy: oneOf[manifest.Select](t),
			Tolerance: maybe(t, amounts), Policies: maybe(t, rapid.SliceOfN(limit, 1, 3)),
		}
	})
	if rapid.Bool().Draw(t, "behavior") {
		hpa.Spec.Behavior = &manifest.Behavior{ScaleUp: maybe(t, rules), ScaleDown: maybe(t, rules)}
	}
	if b := hpa.Spec.Behavior; b != nil && b.ScaleUp != nil && b.ScaleUp.SelectPolicy != "Disabled" && rapid.Bool().Draw(t, "burst") {
		b.ScaleUp.Burst = &manifest.Burst{ThresholdPercent: maybe(t, rapid.Just(new(150))), Factor: maybe(t, rapid.Just(new(4))), SettleSeconds: maybe(t, counts), HoldSeconds: maybe(t, counts)}
	}
	drawExtras(t, &hpa.Spec, counts)
	return hpa
}

func drawExtras(t *rapid.T, spec *manifest.Spec, counts *rapid.Generator[*int]) {
	if rapid.Bool().Draw(t, "fallback") {
		spec.Fallback = &manifest.Fallback{Replicas: *counts.Draw(t, "replicas"), AfterSeconds: counts.Draw(t, "after")}
	}
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "007", "no"}), 0, 2, rapid.ID).Draw(t, "schedules") {
		spec.Schedules = append(spec.Schedules, manifest.Schedule{
			Name: name, TimeZone: "Europe/Berlin", Start: "*/5 8 * * Mon-Fri", End: "0 0 * * *",
			MinReplicas: counts.Draw(t, "min"), MaxReplicas: maybe(t, rapid.Just(new(20))), NoScaleDown: rapid.Ptr(rapid.Bool(), true).Draw(t, "hold"),
		})
	}
	if rapid.Bool().Draw(t, "activation") {
		id := manifest.Identifier{
			Name: "jobs", Source: manifest.RedisSource, OnEmpty: maybe(t, rapid.Custom(oneOf[manifest.OnEmpty])),
			Keys: maybe(t, rapid.SliceOfN(awkward, 1, 3)), Group: maybe(t, awkward),
		}
		target := manifest.MetricTarget{Type: "Value", Value: amounts.Draw(t, "level")}
		spec.MinReplicas, spec.Metrics = new(0), append(spec.Metrics, manifest.Metric{Type: "External", External: &manifest.CustomMetric{Metric: id, Target: target}})
		spec.Activation = &manifest.Activation{Metric: maybe(t, rapid.Just(id.Name)), Value: amounts.Draw(t, "value"), IdleSeconds: counts.Draw(t, "idle")}
	}
}

func drawMetric(t *rapid.T) manifest.Metric {
	m := manifest.Metric{Type: oneOf[manifest.MetricType](t)}
	// The target's type need not agree with its level, and a level that does not apply is kept too.
	target := manifest.MetricTarget{Type: oneOf[manifest.TargetType](t), AverageValue: amounts.Draw(t, "level")}
	resource := manifest.ResourceMetric{Name: oneOf[manifest.ResourceName](t), Target: target}
	if rapid.Bool().Draw(t, "other level") {
		resource.Target = manifest.MetricTarget{Type: target.Type, AverageUtilization: new(70), Value: maybe(t, amounts)}
		if m.Type != "Pods" {
			target.Value, target.AverageValue = target.AverageValue, nil
		}
	}
	custom := manifest.CustomMetric{Target: target, Metric: manifest.Identifier{Name: awkward.Draw(t, "name"), Query: maybe(t, awkward), Source: maybe(t, awkward)}}
	custom.Metric.Selector = maybe(t, rapid.Custom(func(t *rapid.T) *manifest.Selector {
		return &manifest.Selector{MatchLabels: maybe(t, rapid.MapOfN(awkward, awkward, 1, 2)), MatchExpressions: maybe(t, rapid.Just([]manifest.Requirement{
			{Key: awkward.Draw(t, "key"), Operator: manifest.NotIn, Values: []string{awkward.Draw(t, "value"), ""}}, {Key: "b", Operator: manifest.Exists},
		}))}
	}))
	switch m.Type {
	case "Resource":
		m.Resource = &resource
	case "ContainerResource":
		m.ContainerResource = &manifest.ContainerResourceMetric{ResourceMetric: resource, Container: awkward.Draw(t, "container")}
	case "Object":
		m.Object = &manifest.ObjectMetric{CustomMetric: custom, DescribedObject: manifest.Reference{Kind: awkward.Draw(t, "kind"), Name: "a"}}
	case "External":
		m.External = &custom
	default:
		if custom.Metric.ReplicaLabel = maybe(t, awkward); rapid.Bool().Draw(t, "scrape") {
			custom.Metric = manifest.Identifier{Name: "a", Source: manifest.ScrapeSource, Port: maybe(t, awkward), Path: "/stats"}
		}
		m.Pods = &custom
	}
	return m
}
