package prometheus_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	backend "hpad/internal/backend/prometheus"
	"hpad/internal/driver"
	"hpad/internal/metric/adapter"
	"hpad/internal/metric/forecast"
	"hpad/internal/policy/manifest"
	"hpad/sources/prometheus"
)

func TestThePastHasOnlyWhatTheServerHad(t *testing.T) {
	const end = 1_800_000_000
	gapped := fmt.Sprintf(`{"metric":{},"values":[[%d,"1"],[%d,"NaN"],[%d,"2"]]}`, end-9, end-5, end)
	for _, test := range []struct {
		series  string
		onEmpty manifest.OnEmpty
		want    string
	}{
		{series: gapped, want: "2s <nil>"},
		{series: gapped, onEmpty: manifest.Zero, want: "10s <nil>"},
		{series: fmt.Sprintf(`{"metric":{},"values":[[%d,"1"]]}`, end), want: "1s <nil>"},
		{want: "0s the query has no result in the whole range"},
		{series: `{"metric":{}}`, want: "0s the query from "},
	} {
		stub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[%s]}}`, test.series)
		}))
		t.Cleanup(stub.Close)
		server, err := backend.New(backend.Config{URL: stub.URL})
		if err != nil {
			t.Fatal(err)
		}
		spec := manifest.Spec{Forecast: &manifest.Forecast{CycleSeconds: []int{20}, LeadSeconds: new(5), Query: "sum(queue)"}}
		spec.FillDefaults()
		metric := spec.Forecast.QueryMetric()
		metric.External.Metric.OnEmpty = test.onEmpty
		reader, _ := prometheus.New(server, adapter.NewCatalog(t.Context(), nil, server), metric, nil).(driver.PastReader)

		past := forecast.New(*spec.Forecast, time.Second).NewPast(time.Unix(end, 0))
		err = reader.ReadPast(t.Context(), past)
		if got := fmt.Sprint(past.Known(), " ", err); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.series, got, test.want)
		}
	}
}
