package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

func listOf(count int, item string) string { return "[" + strings.Repeat(item+",", count) + "]" }

// numbered repeats a format in which %[1]d is a number from 0, and %[2]d the one after it.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// allocatedMiB is all that read allocates, which is more than its peak and does not depend on the machine's load.
func allocatedMiB(read func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

// pastLimits has a text past each limit, by the name that it is read under.
func pastLimits() map[string]struct{ text, want string } {
	const (
		deep     = "deeper than the limit of 100 levels"
		values   = "expands past the limit of 300000 keys and values"
		text     = "expands past the limit of 8 MiB of text"
		project  = "expands past the limit of 200000 keys and values"
		services = "services:\n"
	)
	megabyte := strings.Repeat("x", 1<<20)
	laughs := "a0: &a0 [x, x, x]\n" + numbered(40, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n")
	return map[string]struct{ text, want string }{
		"large.yaml":     {strings.Repeat("a: b\n", 4<<20), "larger than the limit of 8 MiB"},
		"large.hcl":      {strings.Repeat("a = 1\n", 1<<20), "larger than the limit of 2 MiB"},
		"ones.yaml":      {"a: " + listOf(4_000_000, "1"), "limit of 300000 punctuation marks"},
		"ones.json":      {`{"a": [` + strings.Repeat("1,", 700_000) + "1]}", "limit of 450000 punctuation marks"},
		"quotes.yaml":    {"[" + strings.Repeat(`""`, 1<<20), "punctuation marks"},
		"entries.yaml":   {"a: " + listOf(5001, "1"), "the limit is 5000"},
		"documents.yaml": {strings.Repeat("---\na: b\n", 5001), "limit of 5000 documents"},
		"flow.yaml":      {strings.Repeat("[", 200<<10), deep},
		"block.yaml":     {strings.Repeat("- ", 200<<10), deep},
		"cycle.yaml":     {"a: &a [*a]", deep},
		"laughs.yaml":    {laughs, values},
		"merges.yaml":    {"a0: &a0 {a: b}\n" + numbered(30, "a%[2]d: &a%[2]d {<<: [*a%[1]d, *a%[1]d]}\n"), values},
		"anchor.yaml":    {"a: &a " + megabyte + "\nb: " + listOf(1000, "*a"), text},
		"exponent.yaml":  {strings.Replace(clean, "30", "1e-999999999", 1), "out of range"},
		"brackets.hcl":   {"a = " + strings.Repeat("[", 2000<<10), deep},
		"operators.hcl":  {"a = " + strings.Repeat("!", 2000<<10), deep},
		"directives.hcl": {`a = "` + strings.Repeat("%{if a}", 200), deep},
		"labels.hcl":     {"a " + strings.Repeat("b ", 200) + "{}", deep},
		"exponent.hcl":   {`hpa "a" { max_replicas = 1e99999999 }`, "out of range"},
		"digits.hcl":     {"a = " + strings.Repeat("1", 1<<20), "limit of 100 digits"},
		"heredoc.hcl":    {"a = <<E\n" + strings.Repeat("x\n", 100_000) + "E\n", "7,000 lines"},
		"name.nomad":     {`job "` + megabyte + `" {}`, "limit of 1000 bytes"},
		"loops.hcl":      {`hpa "a" { max_replicas = [for a in range(1e9) : format("%1000000d", a)] }`, "evaluates no variables or functions"},
		"variables.hcl":  {`variables { a = "` + megabyte + "\" }\njob \"a\" { b = " + listOf(1000, "var.a") + " }", text},
		"extends.yaml":   {services + "  base: {x-a: " + listOf(4000, "1") + "}\n" + numbered(1000, "  s%[1]d: {extends: base}\n"), project},
		"chain.yaml":     {services + "  s0: {}\n" + numbered(40, "  s%[2]d: {extends: s%[1]d}\n"), "limit of 32"},
		"overrides.yaml": {services + "  a: {x-a: " + listOf(4000, "1") + "}\n" + strings.Repeat("---\nservices: {}\n", 1000), project},
		"defaults.yaml":  {services + `  a: {image: "` + strings.Repeat("${a:-b}", 5000) + `"}`, text},
		"twice.yaml":     {services + "  a: {" + strings.Repeat("a: b,", 4000) + "}", "given twice"},
	}
}

func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	for name, c := range pastLimits() {
		var err error
		allocated := allocatedMiB(func() { err = manifest.Read(name, strings.NewReader(c.text)).Problems.Err() })
		if !strings.Contains(fmt.Sprint(err), c.want) || !strings.HasPrefix(fmt.Sprint(err), name+":") {
			t.Errorf("%s: got %.200v, want %q", name, err, c.want)
		}
		if allocated > 100 {
			t.Errorf("%s: allocated %d MiB", name, allocated)
		}
	}
}

func TestALongHCLListIsRefusedBeforeItIsParsed(t *testing.T) {
	err := manifest.Read("list.hcl", strings.NewReader("a = "+listOf(1_000_000, "1"))).Problems.Err()
	if !strings.Contains(fmt.Sprint(err), "limit of 300000 tokens") {
		t.Errorf("got %.200v", err)
	}
}

func TestTheLimitsReachTheOtherFilesOfAProject(t *testing.T) {
	diamonds := map[string]string{"compose.yaml": "include: [0.yaml]", "20.yaml": "services: {a: {}}"}
	for i := range 20 {
		diamonds[fmt.Sprintf("%d.yaml", i)] = fmt.Sprintf("include: [%d.yaml, %[1]d.yaml]", i+1)
	}
	doubling := "A0=xxxxxxxx\n" + numbered(60, "A%[2]d=$A%[1]d$A%[1]d\n")
	for want, files := range map[string]map[string]string{
		"limit of 200 includes":        diamonds,
		"more.yaml:1:1: has more than": {"compose.yaml": "include: [more.yaml]", "more.yaml": "a: " + listOf(1<<20, "1")},
		"base.yaml:1:1: has more than": {"compose.yaml": "services: {a: {extends: {file: base.yaml, service: a}}}", "base.yaml": "a: " + listOf(1<<20, "1")},
		"is not a regular file":        {"compose.yaml": "include: [.]"},
		"/.env:1:1: expands past":      {"compose.yaml": "services: {a: {}}", ".env": doubling},
		"more.env:1:1: expands past":   {"compose.yaml": "include: [{path: more.yaml, env_file: more.env}]", "more.yaml": "services: {a: {}}", "more.env": doubling},
		"limit of 256 KiB":             {"compose.yaml": "services: {a: {}}", ".env": strings.Repeat("A=b\n", 1<<20)},
		"limit of 8 MiB of text":       {"compose.yaml": "services: {a: {x-hpa: " + listOf(1000, "$A") + "}}", ".env": "A=" + strings.Repeat("x", 100<<10)},
	} {
		if err := loadFiles(t, "compose.yaml", files).Problems.Err(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestALabelExpandsOnlyInProportionToItsSize(t *testing.T) {
	label := tree.NewScalar(tree.Pos{File: "service web"}, "{a: &a "+listOf(30, "1")+", b: "+listOf(30, "*a")+"}")
	err := manifest.ReadSpecText(label, manifest.SpecLabel, manifest.Carrier{Kind: manifest.SwarmService, Child: "web"}).Problems.Err()
	if want := fmt.Sprintf("expands past the limit of %d keys and values", len(label.Text)+100); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %.200v, want %q", err, want)
	}
}

func TestAThousandPoliciesLoadFromOneFile(t *testing.T) {
	hpas := manifest.Read("one.yaml", strings.NewReader(clean)).HPAs
	var json, hcl bytes.Buffer
	if err := errors.Join(manifest.WriteJSON(&json, hpas[0]), manifest.WriteHCL(&hcl, hpas)); err != nil {
		t.Fatal(err)
	}
	thousand := func(policy string) string { return numbered(1000, strings.ReplaceAll(policy, "web", "web%[1]d")) }
	for name, text := range map[string]string{
		"all.yaml":     thousand("---\n" + clean),
		"all.json":     `{"kind": "List", "items": [` + thousand(json.String()+",") + `{"kind": "Service"}]}`,
		"all.hcl":      thousand(hcl.String()),
		"compose.yaml": "services:\n" + thousand("  web: {image: shop, ports: [80], x-hpa: {minReplicas: 2, maxReplicas: 5}}\n"),
	} {
		if set := loadFiles(t, name, map[string]string{name: text}); len(set.HPAs) != 1000 || set.Problems != nil {
			t.Errorf("%s: got %d policies and %.200v", name, len(set.HPAs), set.Problems.Err())
		}
	}
}

func TestWhatIsSaidOfAFileIsBounded(t *testing.T) {
	long := strings.Repeat("\u200b", 100_000)
	text := clean + "  minReplicas: " + long + "\n  ? " + long + "\n  : 1\n" + numbered(4000, "  maxReplica%[1]d: 1\n")
	lines := manifest.Read("many.yaml", strings.NewReader(text)).Problems.Lines()
	if len(lines) != 51 || !strings.HasPrefix(lines[50], "and at least 950 more") {
		t.Errorf("got %d lines, the last %.100q", len(lines), lines[len(lines)-1])
	}
	for _, line := range lines {
		if len(line) > 1000 {
			t.Errorf("a line has %d bytes: %.100s", len(line), line)
		}
	}
}

func TestWarningsHideNoMistake(t *testing.T) {
	var problems tree.Problems
	for i := range 2000 {
		problems.Warnf(tree.Pos{File: "a", Line: i + 1}, "", "suspect")
	}
	problems.Errorf(tree.Pos{File: "z"}, "", "wrong")
	if lines := problems.Lines(); problems.Err() == nil || lines[len(lines)-2] != "z: wrong" {
		t.Errorf("got %v and %q", problems.Err(), lines[len(lines)-2:])
	}
}
