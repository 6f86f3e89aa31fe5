package nomad

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hpad/internal/policy/manifest"
	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
)

func backendAt(t *testing.T, address string) *Backend {
	t.Helper()
	b, err := New(t.Context(), Config{Address: address})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// The replies were captured from Nomad 1.11.3.
func TestADamagedReplyLosesNoScalingBlock(t *testing.T) {
	server := seeded.Serve(t, map[string][]byte{
		"/v1/scaling/policies":    seeded.Read(t, "policies.json"),
		"/v1/scaling/policy/{id}": seeded.Read(t, "policy.json"),
	})
	b := backendAt(t, server.URL)
	jobs := func() ([]string, error) {
		return NewScalingBlocks(b, nil, func(block manifest.ScalingBlock) string { return block.Namespace + "/" + block.Job }).Next(t.Context())
	}
	if got, err := jobs(); err != nil || fmt.Sprint(got) != "[default/shop]" {
		t.Fatalf("the real replies give %q, %v", got, err)
	}
	server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
		if got, err := jobs(); err == nil && fmt.Sprint(got) != "[default/shop]" {
			t.Fatalf("got %q after %v", got, damage)
		}
	})
}

// The reply was captured from Nomad 1.11.3. It is edited into one that is blocked, with a long cause.
func TestTheCauseOfAWaitIsBoundedAndSurvivesDamage(t *testing.T) {
	blocked := `"Status":"blocked","FailedTGAllocs":{"web":{"ConstraintFiltered":{"` + strings.Repeat("x", 5000) + `":1}}}`
	server := seeded.Serve(t, map[string][]byte{
		"/v1/job/shop/evaluations": bytes.Replace(seeded.Read(t, "evaluations.json"), []byte(`"Status":"complete"`), []byte(blocked), 1),
	})
	b := backendAt(t, server.URL)
	cause := func() (string, error) {
		job := &Tracker{backend: b, id: JobID{"default", "shop"}, unplaced: newSharedFetch[unplaced]()}
		return job.WhyUnplaced(t.Context(), "web")
	}
	if got, err := cause(); err != nil || !strings.HasSuffix(got, "ruled out 1 node") || len(got) > text.MessageSize {
		t.Fatalf("the whole reply gives %q, %v", got, err)
	}
	server.CheckEach(t, func(t *rapid.T, damage seeded.Damage) {
		if got, _ := cause(); len(got) > text.MessageSize {
			t.Fatalf("got %d bytes after %v", len(got), damage)
		}
	})
}

func TestALongErrorIsCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("x", 60_000)+" no leader", http.StatusInternalServerError)
	}))
	defer server.Close()
	_, err := backendAt(t, server.URL).Spec(t.Context(), JobID{"default", "shop"})
	if got := fmt.Sprint(err); !strings.Contains(got, "no leader") || len(got) > text.MessageSize+100 {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}
