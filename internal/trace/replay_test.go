package trace_test

import (
	"strings"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/trace"
)

func TestATracePastALimitIsRefusedInFewWords(t *testing.T) {
	set := manifest.Read("policy", strings.NewReader("hpa \"web\" {\ntarget \"Process\" { name = \"web\" }\nmax_replicas = 5\n}"))
	if err := set.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	const start = `{"time":"2026-03-01T12:00:00Z","count":1,`
	for want, content := range map[string]string{
		"trace:1: the line has more than 1000000 values":                   start + `"replicas":[0` + strings.Repeat(",0", 1_000_000) + "]}",
		"trace:1: the line has more than 1000000 values or 400000 objects": start + `"replicas":[{}` + strings.Repeat(",{}", 400_000) + "]}",
		"trace:1: the policy remembers more than 10000":                    start + `"history":{"version":1,"added":[{}` + strings.Repeat(",{}", 10_000) + "]}}",
		`trace:1: replica "aaa`:                                            start + `"replicas":[{"id":"` + strings.Repeat("a", 1<<20) + `"}]}`,
		`trace:1: "999`:                                                    `{"time":"` + strings.Repeat("9", 1<<20) + `"}`,
	} {
		got := "no error"
		for _, err := range trace.Replay("trace", strings.NewReader(content), new(set.HPAs[0].Spec.Policy())) {
			if err != nil {
				got = err.Error()
			}
		}
		if !strings.HasPrefix(got, want) || len(got) > 2100 {
			t.Errorf("got %d bytes, %.200s; want %s", len(got), got, want)
		}
	}
}
