package sizing_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"go.yaml.in/yaml/v4"

	"hpad/internal/metric/sizing"
	"hpad/internal/metric/usage"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/scaler"
)

const (
	day                   = 24 * time.Hour
	mebibyte scaler.Milli = 1000 << 20
)

func use(container string, millicores, mebibytes scaler.Milli) usage.Use {
	return usage.Use{Container: container, CPU: &millicores, Memory: new(mebibytes * mebibyte)}
}

func clocked(u usage.Use, mhz float64) usage.Use {
	u.CoreMHz = mhz
	return u
}

// after adds the same uses each minute for a time.
func after(h sizing.History, d time.Duration, uses ...usage.Use) sizing.History {
	replica := scaler.Replica{Requests: map[string]scaler.Resources{}}
	for _, u := range uses {
		replica.Requests[u.Container] = nil
	}
	for range d / time.Minute {
		h = h.With(uses, []scaler.Replica{replica}, time.Minute, time.Unix(0, 0).UTC())
	}
	return h
}

// advised lists each container's advice as used>recommended.
func advised(s sizing.Subject) string {
	var all []string
	for _, c := range sizing.Recommend(s).Containers {
		all = append(all, c.Name)
		for _, a := range []*sizing.Advice{c.CPU, c.Memory} {
			if a != nil {
				all = append(all, fmt.Sprint(a.Used, ">", a.Recommended, a.Unit))
			}
		}
	}
	return strings.Join(all, " ")
}

func of(h sizing.History) string { return advised(sizing.Subject{History: h}) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestCPUIgnoresARareSpikeAndMemoryDoesNot(t *testing.T) {
	calm := after(nil, day, use("app", 200, 100))
	equal(t, "steady", of(calm), "app 204>240m 100>125MiB")
	equal(t, "with 2% of spikes", of(after(calm, 30*time.Minute, use("app", 1000, 400))), "app 204>240m 400>500MiB")
	equal(t, "with 8%", of(after(calm, 2*time.Hour, use("app", 1000, 400))), "app 1021>1180m 400>500MiB")
	equal(t, "the history that those went on from", of(calm), "app 204>240m 100>125MiB")
	equal(t, "idle", of(after(nil, time.Hour, use("app", 0, 1))), "app 1>10m 1>16MiB")
}

func TestOldUseFades(t *testing.T) {
	h := after(nil, 7*day-time.Minute, use("app", 1000, 400))
	h = after(h, 7*day, use("app", 200, 100))
	equal(t, "after a week", of(h), "app 1021>1180m 400>500MiB")
	h = after(h, day, use("app", 200, 100))
	equal(t, "after 8 days", of(h), "app 1021>1180m 100>125MiB")
	equal(t, "after 13", of(after(h, 5*day, use("app", 200, 100))), "app 204>240m 100>125MiB")
}

func TestWhatWasNotMeasuredIsLeftOut(t *testing.T) {
	blind := usage.Use{Container: "app", Memory: new(100 * mebibyte)}
	r := sizing.Recommend(sizing.Subject{Kind: manifest.Process, History: after(nil, day, blind), Requests: map[string]scaler.Resources{"app": nil, "log": nil}})
	equal(t, "the notes", strings.Join(r.Notes, " "), `The cpu of "app" has not been measured, so it is left out. "log" has not been measured, so it is left out.`)
	equal(t, "whether the snippet has CPU", strings.Contains(r.Snippet, "cpu"), false)

	h := after(after(nil, 10*time.Minute, use("app", 200, 100), use("app", 200, 50), use("gone", 1, 1)), 30*day, blind)
	equal(t, "the advice", of(h), "app 204>240m 100>125MiB")
	r = sizing.Recommend(sizing.Subject{History: h})
	cpu, memory := r.Containers[0].CPU, r.Containers[0].Memory
	equal(t, "the data", fmt.Sprint(cpu.MeasuredSeconds, cpu.Samples, cpu.EnoughData, memory.EnoughData), "600 20 false true")
	equal(t, "whether a note says so", strings.HasPrefix(r.Notes[0], "Too little data: only 10m "), true)
}

func TestNomadIsAdvisedInItsOwnUnits(t *testing.T) {
	// The two nodes do the same work.
	h := after(nil, day, clocked(use("app", 400, 100), 2000), clocked(use("app", 200, 100), 4000), clocked(use("db", 1900, 800), 2000))
	r := sizing.Recommend(sizing.Subject{
		Kind: manifest.NomadGroup, History: h, MHz: map[string]int{"app": 500, "db": 0},
		Requests: map[string]scaler.Resources{"app": {scaler.CPU: 250}, "db": {scaler.CPU: 1000}},
		Metrics:  []scaler.Metric{utilization(scaler.CPU, "", 80)},
	})
	equal(t, "the snippet", r.Snippet, `# Merge this into the group in the job file.
task "app" {
  resources {
    cpu    = 970
    memory = 125
  }
}
task "db" {
  resources {
    cores  = 3
    memory = 1000
  }
}
`)
	if want := "means 1 per replica today, and would mean 2788m"; !strings.Contains(r.Warnings[0].Message, want) {
		t.Errorf("%q lacks %q", r.Warnings[0].Message, want)
	}
}

func TestEachFileGetsItsOwnSyntax(t *testing.T) {
	const reserved = "deploy:\n  resources:\n    reservations:\n      cpus: \"0.24\"\n      memory: 125M\n"
	for _, c := range []struct {
		kind     string
		labelled []scaler.Resource
		want     string
	}{
		{manifest.Process, nil, "process:\n  web:\n    requests:\n      cpu: 240m\n      memory: 125Mi\n"},
		{"SwarmService", nil, reserved},
		{manifest.ComposeService, []scaler.Resource{scaler.CPU, scaler.Memory}, "services:\n  web:\n    labels:\n      hpad.requests.cpu: 240m\n      hpad.requests.memory: 125Mi\n"},
		{manifest.ComposeService, []scaler.Resource{scaler.Memory}, "services:\n  web:\n    labels:\n      hpad.requests.memory: 125Mi\n    deploy:\n      resources:\n        reservations:\n          cpus: \"0.24\"\n"},
		{"SomePlugin", nil, ""},
	} {
		r := sizing.Recommend(sizing.Subject{Kind: c.kind, History: after(nil, time.Hour, use("web", 200, 100)), Declared: sizing.Declared{Labelled: c.labelled}})
		comment, body, _ := strings.Cut(r.Snippet, "\n")
		equal(t, c.kind, body, c.want)
		equal(t, "whether it admits to little data", strings.HasSuffix(comment, "only 60m of data."), c.want != "")
	}
}

func TestANameStaysAName(t *testing.T) {
	for _, name := range []string{"no", "123", "a: b # c", `${x} %{y} "\`, "a\nb\x1b[2J\u202e", "é"} {
		subject := sizing.Subject{Kind: manifest.Process, History: after(nil, time.Minute, use(name, 1, 1))}
		inYAML := sizing.Recommend(subject).Snippet
		var config struct{ Process map[string]struct{} }
		err := yaml.Unmarshal([]byte(inYAML), &config)
		if _, found := config.Process[name]; !found {
			t.Errorf("%q became %v, %v", name, config, err)
		}
		subject.Kind = manifest.NomadGroup
		inHCL := sizing.Recommend(subject).Snippet
		file, problems := hclsyntax.ParseConfig([]byte(inHCL), "", hcl.InitialPos)
		if body, _ := file.Body.(*hclsyntax.Body); problems != nil || body.Blocks[0].Labels[0] != name {
			t.Errorf("%q became %s, %v", name, inHCL, problems)
		}
		both := strings.ReplaceAll(inYAML+inHCL, "\n", "")
		equal(t, "the snippets as a terminal gets them", text.Line(both), both)
	}
}

func utilization(resource scaler.Resource, container string, percent int) scaler.Metric {
	return scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource), Container: container, Target: scaler.MetricTarget{Type: scaler.UtilizationTarget, Utilization: percent}}
}

func TestAShiftedTargetGetsTheValueThatKeepsIt(t *testing.T) {
	subject := sizing.Subject{
		History: after(nil, day, use("app", 200, 100), use("log", 200, 100)),
		Requests: map[string]scaler.Resources{
			"app": {scaler.CPU: 500, scaler.Memory: 64 * mebibyte}, "log": {scaler.CPU: 240}, "unmeasured": {scaler.CPU: 260},
		},
		Metrics: []scaler.Metric{
			utilization(scaler.CPU, "", 70), utilization(scaler.CPU, "app", 50), utilization(scaler.Memory, "app", 70),
			// These stay as they are: the same request, none today, and no share of one.
			utilization(scaler.CPU, "log", 50), utilization(scaler.Memory, "", 50),
			{Type: scaler.ResourceMetric, Name: "cpu", Target: scaler.MetricTarget{Type: scaler.AverageValueTarget, Value: 100}},
		},
	}
	warnings := sizing.Recommend(subject).Warnings
	var offers []string
	for _, warning := range warnings {
		offers = append(offers, fmt.Sprint(warning.Metric, "=", warning.AverageValue))
	}
	equal(t, "the offers", strings.Join(offers, ", "), "cpu=700m, cpu of app=250m, memory of app=45Mi")
	if want := "means 700m per replica today, and would mean 518m: the same load would get about 1.35 times"; !strings.Contains(warnings[0].Message, want) {
		t.Errorf("%q lacks %q", warnings[0].Message, want)
	}
}

func TestARequestAboveItsLimitIsAWarning(t *testing.T) {
	limits := scaler.Resources{scaler.CPU: 240, scaler.Memory: 110 * mebibyte}
	r := sizing.Recommend(sizing.Subject{History: after(nil, day, use("web", 200, 100)), Declared: sizing.Declared{Limits: limits}})
	equal(t, "the warnings", fmt.Sprint(r.Warnings), `[{The new memory request of "web" is above its limit of 110Mi: raise the limit with it.  <nil>}]`)
}

func TestTheStoredFormIsSmallAndKeepsItsMeaning(t *testing.T) {
	const stored = `{"app":{"cpu":{"seconds":90000,"samples":7,"first":140,"weights":[96,0,4],"coreMHz":2000},` +
		`"memory":{"seconds":90000,"samples":8,"peaks":[209715200,1]},"last":"2026-01-02T03:04:00Z"}}`
	var h sizing.History
	if err := json.Unmarshal([]byte(stored), &h); err != nil {
		t.Fatal(err)
	}
	equal(t, "the advice", of(h), "app 926>1070MHz 200>250MiB")
	again, _ := json.Marshal(h)
	equal(t, "the text", string(again), stored)

	h = nil
	for i := range scaler.Milli(30 * 24) {
		h = after(h, time.Hour, use("app", i*i%4000, 1000+i))
	}
	if month, _ := json.Marshal(h); len(month) > 1500 {
		t.Errorf("a month of use from 0 to 4 cores takes %d bytes", len(month))
	}
}
