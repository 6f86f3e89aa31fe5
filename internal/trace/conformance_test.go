package trace_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"testing"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/trace"
	"hpad/scaler"
)

// scenario is a random policy and trace, with what the Kubernetes v1.37.2 controller decided.
type scenario struct {
	Name   string
	Policy json.RawMessage
	Trace  []json.RawMessage
	Expect []struct {
		Desired    int
		Conditions map[string]scaler.Reason
	}
}

// The sample has every reason, metric type and target type of the full set.
func TestDecisionsMatchKubernetes(t *testing.T) {
	file, err := os.Open("testdata/conformance.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	decisions := 0
	for scenarios := json.NewDecoder(unzipped); scenarios.More(); {
		var s scenario
		if err := scenarios.Decode(&s); err != nil {
			t.Fatal(err)
		}
		decisions += s.check(t)
	}
	if decisions < 500 {
		t.Errorf("only %d decisions were compared", decisions)
	}
}

func (s scenario) check(t *testing.T) (decisions int) {
	t.Helper()
	set := manifest.Read(s.Name, bytes.NewReader(s.Policy))
	if err := set.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	var lines bytes.Buffer
	for _, line := range s.Trace {
		lines.Write(append(line, '\n'))
	}
	for step, err := range trace.Replay(s.Name, &lines, new(set.HPAs[0].Spec.Policy())) {
		if err != nil {
			t.Fatal(err)
		}
		want := s.Expect[decisions]
		reasons := map[string]scaler.Reason{}
		for _, condition := range status.Named(step.Conditions) {
			reasons[condition.Type] = condition.Reason
		}
		if step.Decision.Desired != want.Desired || !maps.Equal(reasons, want.Conditions) {
			t.Fatalf("%s, sync %d: got %d with %+v, want %+v", s.Name, decisions, step.Decision.Desired, step.Conditions, want)
		}
		decisions++
	}
	return decisions
}
