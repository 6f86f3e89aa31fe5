package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"hpad/internal/status"
)

// busySync is a sync of a policy with a period of 15 s, whose noisy CPU follows the time of day.
func busySync(at time.Time, random *rand.Rand, before int) Entry {
	cores := 3 + 2*math.Sin(float64(at.Unix())/day.Seconds()*2*math.Pi) + 0.4*math.Sin(float64(at.Unix())/600)
	replicas := int(math.Ceil(cores / 0.35))
	cores += random.NormFloat64() / 10
	percent := math.Round(cores / float64(replicas) / 0.5 * 100)
	entry := syncAt(0, replicas, percent)
	entry.Time = at.Add(time.Duration(random.IntN(50)) * time.Millisecond)
	entry.PeriodSeconds = 15
	entry.Current, entry.Wanted, entry.Allowed = &before, &replicas, &replicas
	entry.Loads[0] = new(math.Round(cores*1000) / 1000)
	entry.Decision = []string{
		fmt.Sprintf("cpu: %v%% against 70%%, ratio %.3f, × %d, wants %d", percent, percent/70, before, replicas),
		fmt.Sprintf("the scale-down window of 300 s holds the count at %d, as was recommended at %s", replicas, at.Format(time.TimeOnly)),
	}
	if replicas != before {
		entry.Events = []status.PointEvent{{Type: status.Normal, Reason: "SuccessfulRescale", Message: fmt.Sprintf("New size: %d, from %d; reason: %s", replicas, before, entry.Decision[0])}}
	}
	return entry
}

// BenchmarkAMonth reports what 30 days of one target take of the disk, at their largest, and how long the dashboard's read of them takes.
func BenchmarkAMonth(b *testing.B) {
	store, err := Open(b.TempDir(), Defaults())
	must(b, err)
	defer store.Close()
	random := rand.New(rand.NewPCG(1, 1))
	end := midnight.AddDate(0, 0, 31).Add(-time.Minute)
	var syncs, changes, replicas int
	var adding time.Duration
	for at := midnight; at.Before(end); at = at.Add(15 * time.Second) {
		entry := busySync(at, random, replicas)
		began := time.Now()
		add(b, store, entry)
		adding += time.Since(began)
		syncs++
		changes += len(entry.Events)
		replicas = *entry.Replicas
	}
	_, err = store.Tidy(end)
	must(b, err)
	for b.Loop() {
		_, err := store.Read(b.Context(), Query{Target: web, Since: midnight, Until: end, Step: 2 * time.Hour})
		must(b, err)
	}
	b.ReportMetric(float64(store.size.Load())/(1<<20), "MiB-on-disk")
	b.ReportMetric(float64(changes)/31, "changes/day")
	b.ReportMetric(float64(adding.Microseconds())/float64(syncs), "µs/add")
}
