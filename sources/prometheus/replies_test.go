package prometheus_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/policy/manifest"
	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/prometheus"
)

// replies are a server's, by what it is asked. An empty one stands for a refusal.
type replies struct{ query, audit, series string }

func (r replies) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	reply := r.query
	switch {
	case path.Base(request.URL.Path) != "query":
		reply = r.series
	case strings.Contains(request.FormValue("query"), "hpad_probe"):
		reply = r.audit
	}
	if reply == "" {
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	fmt.Fprint(w, reply)
}

func (r replies) read(t *testing.T, metric manifest.Metric) (scaler.Reading, error) {
	t.Helper()
	stub := httptest.NewServer(r)
	defer stub.Close()
	server, err := backend.New(backend.Config{URL: stub.URL})
	if err != nil {
		t.Fatal(err)
	}
	return prometheus.New(server, adapter.NewCatalog(t.Context(), nil, server), metric, nil).Read(t.Context(), sources.Request{Replicas: replicas})
}

var queue = &manifest.CustomMetric{Metric: manifest.Identifier{Name: "queue"}}

func TestADamagedResultIsNeverLowerOrEmpty(t *testing.T) {
	reply, err := os.ReadFile("../../internal/backend/prometheus/testdata/victoriametrics/vector.json")
	if err != nil {
		t.Fatal(err)
	}
	seeded.Check(t, func(rt *rapid.T) {
		damage := seeded.DamageJSON(rt, reply)
		server := replies{query: string(damage.Reply), audit: vector()}
		whole, err := server.read(t, manifest.Metric{External: queue})
		if errors.Is(err, sources.ErrEmpty) || err == nil && *whole.Value != 42_500 {
			rt.Fatalf("%s\ngives %v, %v", damage, whole.Value, err)
		}
		// A replica may be left without a sample, which the scaler counts against a scale-down.
		each, err := server.read(t, manifest.Metric{Pods: queue})
		for id, sample := range each.Samples {
			if sample.Value != map[string]scaler.Milli{"a": 30_000, "b": 12_500}[id] {
				rt.Fatalf("%s\ngives %v", damage, each.Samples)
			}
		}
		if errors.Is(err, sources.ErrEmpty) {
			rt.Fatalf("%s\nis empty", damage)
		}
	})
}

func TestAPartialOrDamagedAuditIsADoubt(t *testing.T) {
	orZero := &manifest.CustomMetric{Metric: manifest.Identifier{Name: "queue", OnEmpty: manifest.Zero}}
	for audit, isDoubted := range map[string]bool{
		vector():                            false,
		"":                                  false,
		`{"isPartial":true,` + vector()[1:]: true,
		`{"warnings":["a"],` + vector()[1:]: true,
		"<html>Sign in</html>":              true,
		strings.Replace(vector(), "[]", "[null]", 1): true,
	} {
		reading, err := replies{query: vector("=1"), audit: audit}.read(t, manifest.Metric{External: queue})
		if err != nil || (reading.Doubt != "") != isDoubted {
			t.Errorf("%s: got %+v, %v", audit, reading, err)
		}
		_, err = replies{query: vector(), audit: audit}.read(t, manifest.Metric{External: orZero})
		if errors.Is(err, sources.ErrEmpty) == isDoubted {
			t.Errorf("%s: an empty result gives %v", audit, err)
		}
	}
}

func TestAnObjectIsNotIdleUnlessTheServerKnowsIt(t *testing.T) {
	metric := manifest.Metric{Object: &manifest.ObjectMetric{DescribedObject: manifest.Reference{Kind: "Queue", Name: "mail"}}}
	metric.Object.Metric = manifest.Identifier{Name: "depth", OnEmpty: manifest.Zero}
	for series, isIdle := range map[string]bool{
		`{"status":"success","data":[{"__name__":"depth"}]}`: true,
		`{"status":"success","data":[null]}`:                 false,
		`{"status":"success","data":[],"isPartial":true}`:    false,
		"": false,
	} {
		if _, err := (replies{vector(), vector(), series}).read(t, metric); errors.Is(err, sources.ErrEmpty) != isIdle {
			t.Errorf("%s: got %v", series, err)
		}
	}
}

func TestAHugeLabelMakesNoHugeMessage(t *testing.T) {
	server := replies{query: vector(`"note":"` + strings.Repeat("x", 3<<20) + `"=-1`), audit: vector()}
	for _, metric := range []manifest.Metric{{External: queue}, {Pods: queue}} {
		reading, err := server.read(t, metric)
		if said := fmt.Sprint(reading.Doubt, err); !strings.Contains(said, "xxx") || len(said) > 2*text.MessageSize {
			t.Errorf("got %d bytes: %.100s", len(said), said)
		}
	}
}

func TestAQueryThatOnlyTheServerCanParseIsUsedWithAWarning(t *testing.T) {
	metric := manifest.Metric{External: &manifest.CustomMetric{Metric: manifest.Identifier{Query: "next_years_function(queue)"}}}
	reading, err := replies{query: vector("=5")}.read(t, metric)
	if err != nil || *reading.Value != 5000 || reading.Doubt != "" || !strings.Contains(reading.Warning, "cannot parse the query") {
		t.Errorf("got %+v, %v", reading, err)
	}
}
