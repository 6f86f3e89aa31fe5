package manifest_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

const (
	yamlParams = `{basePath: /stats, x-max_age: 5, nested: {a.b: [1, 2]}, headers: [{name: a}, {name: b}]}`
	hclObject  = `params = { basePath = "/stats", x-max_age = 5, nested = { "a.b" = [1, 2] }, headers = [{ name = "a" }, { name = "b" }] }`
	hclBlocks  = `params {
  basePath  = "/stats"
  x-max_age = 5
  nested    = { "a.b" = [1, 2] }
  headers { name = "a" }
  headers { name = "b" }
}`
	// Nomad wraps each block, and each object directly in a block, in a list.
	nomadObject = `[{"basePath":"/stats","headers":[{"name":"a"},{"name":"b"}],"nested":{"a.b":[1,2]},"x-max_age":5}]`
	nomadBlocks = `[{"basePath":"/stats","headers":[{"name":"a"},{"name":"b"}],"nested":[{"a.b":[1,2]}],"x-max_age":5}]`
)

func specWithParams(params string) string {
	return `{scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 5, metrics: [{type: External, external: ` +
		`{metric: {name: jobs, source: shop, params: ` + params + `}, target: {type: Value, value: 1}}}]}`
}

func yamlWithParams(params string) manifest.Set {
	const head = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec: "
	return manifest.Read("web.yaml", strings.NewReader(head+specWithParams(params)))
}

func hclBodyWithParams(params string) string {
	return "{\nmax_replicas = 5\ntarget \"Deployment\" { name = \"web\" }\nmetric \"External\" \"jobs\" {\nvalue = 1\n" + params + "\n}\n}\n"
}

func hclWithParams(params string) manifest.Set {
	return manifest.Read("web.hcl", strings.NewReader(`hpa "web" `+hclBodyWithParams(params)))
}

func liveJobWithParams(params string) manifest.Set {
	block := manifest.ScalingBlock{Job: "web", Group: "app"}
	block.SetJSON(tree.NewScalar(tree.Pos{}, `{"max": 5, "policy": {"hpa": [{"metric": [{"External": [{"jobs": [{"value": 1, "params": `+params+`}]}]}]}]}}`))
	return manifest.ReadScalingBlock(block)
}

func TestParamsAreTheSameInEveryCarrier(t *testing.T) {
	const want = `{"basePath":"/stats","headers":[{"name":"a"},{"name":"b"}],"nested":{"a.b":["1","2"]},"x-max_age":"5"}`
	spec := specWithParams(yamlParams)
	job := "job \"web\" {\ngroup \"app\" {\nscaling {\npolicy {\nhpa " + hclBodyWithParams(hclObject) + "}\n}\n}\n}"
	compose := func(service string) manifest.Set {
		return loadFiles(t, "compose.yaml", map[string]string{"compose.yaml": "services: {web: {" + service + "}}"})
	}
	for carrier, set := range map[string]manifest.Set{
		"YAML":                     yamlWithParams(yamlParams),
		"an HCL object":            hclWithParams(hclObject),
		"HCL blocks":               hclWithParams(hclBlocks),
		"a job file":               manifest.Read("web.nomad", strings.NewReader(job)),
		"a live job, as an object": liveJobWithParams(nomadObject),
		"a live job, as blocks":    liveJobWithParams(nomadBlocks),
		"x-hpa":                    compose("x-hpa: " + spec),
		"a Compose label":          compose("labels: {hpad.spec: '" + spec + "'}"),
		"a Swarm label":            manifest.ReadSpecText(tree.NewScalar(tree.Pos{}, spec), manifest.SpecLabel, manifest.Carrier{Kind: manifest.SwarmService, Child: "web"}),
	} {
		if len(set.HPAs) != 1 {
			t.Fatalf("%s: %v", carrier, set.Problems)
		}
		if got := set.HPAs[0].Spec.Metrics[0].External.Metric.Params; string(got) != want {
			t.Errorf("%s: got %s, want %s", carrier, got, want)
		}
		survivesEachFormat(t, set.HPAs[0])
	}
}

func TestFaultyParamsAreRefused(t *testing.T) {
	for want, set := range map[string]manifest.Set{
		"params: must be an object, not a list": yamlWithParams("[a]"),
		"params.a: is given twice":              yamlWithParams("{a: {}, a: {}}"),
		"params.b: is given twice":              hclWithParams("params {\nb = 1\nb {}\n}"),
		"params.a: must be a plain value":       hclWithParams("params = { a = var.a }"),
		"larger than the limit of 64 KiB":       yamlWithParams("{a: &a " + strings.Repeat("x", 1<<10) + ", b: " + listOf(64, "*a") + "}"),
		"deeper than the limit of 20 levels":    yamlWithParams(strings.Repeat("{a: ", 21) + strings.Repeat("}", 21)),
	} {
		if err := set.Problems.Err(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestALoneObjectInParamsFillsAList(t *testing.T) {
	params := liveJobWithParams(`[{"headers": [{"name": "a"}]}]`).HPAs[0].Spec.Metrics[0].External.Metric.Params
	var got struct {
		Headers []map[string]string `json:"headers"`
	}
	decoder := tree.Decoder{ObjectFillsList: true}
	decoder.Decode(tree.Read("params.json", bytes.NewReader(params)).Documents[0], "params", &got)
	if text, _ := json.Marshal(got); decoder.Problems != nil || string(text) != `{"headers":[{"name":"a"}]}` {
		t.Errorf("got %s and %v", text, decoder.Problems)
	}
}
