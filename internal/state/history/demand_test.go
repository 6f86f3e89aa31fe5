package history

import (
	"math/rand/v2"
	"testing"
	"time"

	"hpad/internal/metric/forecast"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

var cpuMetric = scaler.Metric{Type: scaler.ResourceMetric, Name: "cpu"}

func newModel() *forecast.Model {
	spec := manifest.Spec{Forecast: &manifest.Forecast{}}
	spec.FillDefaults()
	return forecast.New(*spec.Forecast, 15*time.Second)
}

func TestThinnedDemandHoldsAndGapsStayGaps(t *testing.T) {
	store := open(t, t.TempDir(), Defaults())
	for minute := range 24 * 60 {
		entry := syncAt(minute, 2, 50)
		entry.Metrics[0].Request = 0.5
		switch hour := minute / 60; hour {
		case 3: // The agent is down.
			continue
		case 5: // The reading is too doubtful to use.
			entry.Values[0] = nil
		case 7: // The workload sleeps, which is a demand of 0.
			entry.Current, entry.Values[0], entry.Loads[0] = new(0), nil, nil
		case 9: // The policy has another metric.
			entry.Metrics[0].Name = "queue"
		}
		add(t, store, entry)
	}
	now := midnight.AddDate(0, 0, 3)
	_, err := store.Tidy(now)
	must(t, err)

	past := newModel().NewPast(now)
	request, err := store.ReadDemand(t.Context(), web, cpuMetric, past)
	must(t, err)
	equal(t, "the request", request, 0.5)
	equal(t, "the time that is known", past.Known(), 21*time.Hour)
}

// BenchmarkLearningFourWeeks is what each forecast with a full history costs at a start.
func BenchmarkLearningFourWeeks(b *testing.B) {
	store, err := Open(b.TempDir(), Defaults())
	must(b, err)
	defer store.Close()
	random := rand.New(rand.NewPCG(1, 1))
	end := midnight.AddDate(0, 0, 29).Add(-time.Minute)
	replicas := 0
	for at := midnight; at.Before(end); at = at.Add(15 * time.Second) {
		entry := busySync(at, random, replicas)
		add(b, store, entry)
		replicas = *entry.Replicas
	}
	_, err = store.Tidy(end)
	must(b, err)
	var reading time.Duration
	for b.Loop() {
		began := time.Now()
		model := newModel()
		past := model.NewPast(end)
		_, err := store.ReadDemand(b.Context(), web, cpuMetric, past)
		must(b, err)
		reading += time.Since(began)
		model.Learn(past)
	}
	b.ReportMetric(float64(reading.Milliseconds())/float64(b.N), "ms-reading/op")
}
