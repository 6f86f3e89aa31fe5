package manifest_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"hpad/internal/policy/manifest"
)

// asJSON reads a text that must have no mistake, and returns its policies in one canonical form.
func asJSON(t interface{ Fatalf(string, ...any) }, name, text string) string {
	set := manifest.Read(name, strings.NewReader(text))
	if err := set.Problems.Err(); err != nil || len(set.HPAs) == 0 {
		t.Fatalf("%d policies and %v in\n%s", len(set.HPAs), err, text)
	}
	var out bytes.Buffer
	if err := manifest.WriteJSON(&out, set.HPAs); err != nil {
		t.Fatalf("%v", err)
	}
	return out.String()
}

func header(version, annotations string) string {
	return fmt.Sprintf(`apiVersion: autoscaling/%s
kind: HorizontalPodAutoscaler
metadata:
  name: web
  annotations: {team: shop, %s}
spec:
  scaleTargetRef: {kind: Deployment, name: web}
  maxReplicas: 5
`, version, annotations)
}

const (
	metricsV2 = `  metrics:
  - type: ContainerResource
    containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Gi}}
  - type: Pods
    pods: {metric: {name: rps, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: 0.5}}
  - type: Object
    object:
      describedObject: {kind: Service, name: web}
      metric: {name: hits}
      target: {type: AverageValue, value: 0, averageValue: 2k}
  - type: External
    external: {metric: {name: queue, selector: {matchLabels: {c: d}}}, target: {type: Value, value: 30}}
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
`
	behaviorV2 = `  behavior:
    scaleUp: {selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}
`
	metricsV2beta1 = `{"type":"ContainerResource","containerResource":{"name":"memory","container":"app","targetAverageValue":"1Gi"}},` +
		`{"type":"Pods","pods":{"metricName":"rps","selector":{"matchLabels":{"a":"b"}},"targetAverageValue":"500m"}},` +
		`{"type":"Object","object":{"target":{"kind":"Service","name":"web"},"metricName":"hits","targetValue":"0","averageValue":"2k"}},` +
		`{"type":"External","external":{"metricName":"queue","metricSelector":{"matchLabels":{"c":"d"}},"targetValue":"30"}}`
	behaviorAnnotation = `autoscaling.alpha.kubernetes.io/conditions: '[]', autoscaling.alpha.kubernetes.io/behavior: ` +
		`'{"ScaleUp":{"StabilizationWindowSeconds":null,"SelectPolicy":"Min","Policies":[{"Type":"Pods","Value":1,"PeriodSeconds":60}]},"ScaleDown":null}'`
)

var clean = header("v2", "") + metricsV2 + behaviorV2

func TestEveryVersionGivesTheSamePolicy(t *testing.T) {
	want := asJSON(t, "v2.yaml", clean)
	for version, text := range map[string]string{
		"v2beta2": header("v2beta2", "") + metricsV2 + behaviorV2,
		"v2beta1": header("v2beta1", behaviorAnnotation) +
			"  metrics: [" + metricsV2beta1 + ", {type: Resource, resource: {name: cpu, targetAverageUtilization: 70}}]\n",
		"v1": header("v1", behaviorAnnotation+", autoscaling.alpha.kubernetes.io/metrics: '["+metricsV2beta1+"]'") +
			"  targetCPUUtilizationPercentage: 70\n",
	} {
		if got := asJSON(t, "old.yaml", text); got != want {
			t.Errorf("%s: got %s\nwant %s", version, got, want)
		}
	}
}

func TestFilesAsTheyAreReallySavedGiveTheSamePolicy(t *testing.T) {
	want := asJSON(t, "clean.yaml", clean)
	var hcl bytes.Buffer
	if err := manifest.WriteHCL(&hcl, manifest.Read("clean.yaml", strings.NewReader(clean)).HPAs); err != nil {
		t.Fatal(err)
	}
	item := "- " + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\n  ") + "\n"
	forms := map[string]string{
		"YAML":               clean,
		"HCL":                "# Comment.\n" + hcl.String(),
		"JSON with tabs":     strings.ReplaceAll(strings.Trim(want, "[]\n"), "  ", "\t"),
		"JSON with escapes":  strings.Replace(strings.Trim(want, "[]\n"), `"team": "shop"`, `"team": "sh\u006fp", "autoscaling.alpha.kubernetes.io\/conditions": "\ud83d\ude00"`, 1),
		"comments":           "# Title\n\n" + strings.ReplaceAll(clean, "\n", "  # naïve: yes\n \n"),
		"quoted numbers":     strings.NewReplacer(": 5", `: "5"`, "0.5", "'500m'", "30", `"30.0"`, "1Gi", "1024Mi").Replace(clean),
		"anchors and merges": strings.NewReplacer("Ref: {", "Ref: &ref {", "{kind: Service, name: web}", "{<<: *ref, kind: Service}").Replace(clean),
		"among other kinds":  "---\napiVersion: v1\nkind: Service\nspec: {x: 1}\n---\n---\n" + clean + "---",
		"in a list":          "apiVersion: v1\nitems:\n" + item + "- {kind: Secret}\nkind: List\n",
		"in a typed list":    "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscalerList\nitems:\n- " + strings.SplitN(item, "\n  ", 3)[2],
		"from kubectl": strings.Replace(clean, "  name: web\n", "  name: web\n  uid: x\n  managedFields: [{fieldsV1: {f:spec: {}}}]\n", 1) +
			"status: {currentMetrics: null, desiredReplicas: 3}\n",
	}
	for name, text := range forms {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for saved, text := range map[string]string{"as is": text, "with CRLF and a BOM": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "as UTF-16": utf16} {
			if got := asJSON(t, "<stdin>", text); got != want {
				t.Errorf("%s, %s: got %s", name, saved, got)
			}
		}
	}
}

func TestAFaultyPasteIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\n" + clean + "```\n":                            "pasted:1:1: this is the fence of a Markdown code block",
		strings.Replace(clean, "name: web", "name:\u00a0web", 1): "pasted:4:8: this is a no-break space",
		"{\n  // web\n  \"kind\": 1\n}":                          "JSON has no comments",
		"kind: list\nitems: [{kind: HorizontalPodAutoscaler}]":   `pasted:1:1: kind: must be "List"`,
		"hpa \"web\" {\r  max_replicas = 2\r}\r":                 "pasted:1:12: the lines end in a carriage return alone",
	} {
		if err := manifest.Read("pasted", strings.NewReader(text)).Problems.Err(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// TestPublicSamples reads the manifests from real projects in the folder that HPAD_SAMPLES names.
// Its INDEX.tsv has, in columns 1, 5 and 6, each file, whether it is valid, and its policies as name,min,max,metrics.
func TestPublicSamples(t *testing.T) {
	folder := os.Getenv("HPAD_SAMPLES")
	if folder == "" {
		t.Skip("HPAD_SAMPLES is not set")
	}
	index, err := os.ReadFile(filepath.Join(folder, "INDEX.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		columns := strings.Split(row, "\t")
		set := manifest.Load([]string{filepath.Join(folder, columns[0])})
		var got []string
		for _, hpa := range set.HPAs {
			got = append(got, fmt.Sprintf("%s,%d,%d,%d", hpa.Metadata.Name, *hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas, len(hpa.Spec.Metrics)))
		}
		if err, valid := set.Problems.Err(), columns[4] == "valid"; valid != (err == nil) || (valid && strings.Join(got, ";") != columns[5]) {
			t.Errorf("%s: got %q and %v, want %q", columns[0], got, err, columns[4:6])
		}
	}
}

func TestARuleDirectlyUnderBehaviorIsAnUnknownField(t *testing.T) {
	const policy = `hpa "web" {
  max_replicas = 2
  target "Process" { name = "web" }
  behavior { select_policy = "Min" }
}`
	const want = `web.hcl:4:14: hpa["web"].behavior.select_policy: unknown field; expected one of scale_up, scale_down`
	if err := manifest.Read("web.hcl", strings.NewReader(policy)).Problems.Err(); fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAMissingStartIsAlwaysReportedBeforeAMissingEnd(t *testing.T) {
	for range 100 {
		got := fmt.Sprint(manifest.Read("web.yaml", strings.NewReader(clean+"  schedules: [{name: a}]\n")).Problems.Err())
		if _, after, _ := strings.Cut(got, "start: is required"); !strings.Contains(after, "end: is required") {
			t.Fatalf("got %s", got)
		}
	}
}
