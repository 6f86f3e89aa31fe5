package prometheus_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/metric/adapter"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/prometheus"
)

// vector writes a reply from series such as `"pod":"a"=5`.
func vector(series ...string) string {
	for i, s := range series {
		labels, value, _ := strings.Cut(s, "=")
		series[i] = fmt.Sprintf(`{"metric":{%s},"value":[1,%q]}`, labels, value)
	}
	return `{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(series, ",") + `]}}`
}

var replicas = []scaler.Replica{
	{ID: "a", Name: "web-1", Addresses: []string{"10.0.0.1"}, State: scaler.Running},
	{ID: "b", Name: "web-2", Addresses: []string{"10.0.0.9:2000"}, State: scaler.Running},
	{ID: "old", Name: "web-2", State: scaler.Stopping},
}

// read returns the value, or each replica's, or the error.
func read(t *testing.T, kind scaler.MetricType, metric manifest.Identifier, reply string) string {
	t.Helper()
	stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) }))
	defer stub.Close()
	server, err := backend.New(backend.Config{URL: stub.URL})
	if err != nil {
		t.Fatal(err)
	}
	spec := manifest.Metric{External: &manifest.CustomMetric{Metric: metric}}
	if kind == scaler.PodsMetric {
		spec = manifest.Metric{Pods: spec.External}
	}
	reading, err := prometheus.New(server, adapter.NewCatalog(t.Context(), nil, server), spec, nil).Read(t.Context(), sources.Request{Metric: scaler.Metric{Type: kind}, Replicas: replicas})
	if err != nil {
		return err.Error()
	}
	var values []string
	if reading.Value != nil {
		values = append(values, reading.Value.String())
	}
	for _, id := range slices.Sorted(maps.Keys(reading.Samples)) {
		values = append(values, id+"="+reading.Samples[id].Value.String())
	}
	if reading.Doubt != "" {
		values = append(values, "or more")
	}
	return strings.Join(values, " ")
}

func TestWholeWorkloadValues(t *testing.T) {
	const query = "; the query is: q"
	for reply, want := range map[string]string{
		vector("=1.5", "=2"):   "3500m",
		vector("=0"):           "0",
		vector("=1e300"):       "9000000000000000",
		vector():               "the result is empty: check the query's names and labels, and that Prometheus scrapes their source" + query,
		vector("=NaN"):         "the result is NaN" + query,
		vector("=0.0003"):      "1m",
		vector("=5", "=NaN"):   "5 or more",
		vector("=55", "=-300"): "55 or more",
		vector("=-245"):        "0 or more",
		vector("=+Inf"):        "the result is +Inf" + query,
		`{"status":"success","data":{"resultType":"scalar","result":[1,"7"]}}`:                                       "7",
		`{"status":"success","data":{"resultType":"matrix","result":[]}}`:                                            "the result is not an instant vector or a scalar" + query,
		`{"status":"success","warnings":["a store is down"],"data":{"resultType":"scalar","result":[1,"7"]}}`:        "the result may be partial: a store is down" + query,
		`{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"histogram":[1,{"count":"1"}]}]}}`: "the result is a histogram, not a number" + query,
		`{"status":"error","errorType":"execution","error":"too many samples"}`:                                      "execution: too many samples" + query,
	} {
		if got := read(t, scaler.ExternalMetric, manifest.Identifier{Query: "q"}, reply); got != want {
			t.Errorf("%s\ngot %q, want %q", reply, got, want)
		}
	}
}

func TestSeriesAreGivenToTheirReplicas(t *testing.T) {
	for name, c := range map[string]struct{ label, reply, want string }{
		"by ID":                                  {"", vector(`"alloc_id":"a"=1`, `"container_id":"b"=2`), "a=1 b=2"},
		"by name, of a running one":              {"", vector(`"name":"/web-1"=1`, `"pod":"web-2"=2`), "a=1 b=2"},
		"by address":                             {"", vector(`"instance":"10.0.0.1:80"=1`, `"instance":"10.0.0.9:2000"=2`, `"instance":"10.0.0.9:2001"=3`), "a=1 b=2"},
		"an ID beats a reused address":           {"", vector(`"container_id":"gone","instance":"10.0.0.1:80"=9`, `"container_id":"a"=1`), "a=1"},
		"an ended replica is not its successor":  {"", vector(`"container_id":"z","name":"web-1"=9`, `"pod":"b"=2`), "b=2"},
		"by cAdvisor's task ID":                  {"", vector(`"container_label_com_docker_swarm_task_id":"a"=1`, `"container_label_com_docker_swarm_task_id":"z","name":"web-2"=9`), "a=1"},
		"by the metric's own label":              {"worker", vector(`"worker":"web-2","pod":"a"=2`), "b=2"},
		"NaN leaves its replica absent":          {"", vector(`"pod":"a"=NaN`, `"pod":"b"=2`), "b=2"},
		"a negative value hides no other's load": {"", vector(`"pod":"a"=-300`, `"pod":"b"=55`), "a=0 b=55 or more"},
		"none match":                             {"", vector(`"job":"web"=1`), `no series has a running replica's ID, name or address in the labels [alloc_id container_id container_label_com_docker_swarm_task_id pod name instance]; the first is {job="web"}`},
		"two for one":                            {"", vector(`"pod":"a","code":"200"=1`, `"pod":"a","code":"500"=1`), "2 series belong to one replica: combine them, as with sum by (pod) (…)"},
		"the same series twice":                  {"", vector(`"pod":"a"=1`, `"pod":"a"=9`), "a=9"},
	} {
		got, _, _ := strings.Cut(read(t, scaler.PodsMetric, manifest.Identifier{Query: "q", ReplicaLabel: c.label}, c.reply), "; the query")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
