package simulate_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hpad/internal/analysis/simulate"
	"hpad/internal/testutil/seeded"
)

// fixed keeps the count where it starts.
const fixed = "behavior {\nscale_up { select_policy = \"Disabled\" }\nscale_down { select_policy = \"Disabled\" }\n}\n"

// workers is a workload of which each replica works off one job a second.
func workers(count int, maxWait time.Duration) simulate.Workload {
	return simulate.Workload{Queues: []string{"queue"}, Capacity: map[string]float64{"queue": 1}, MaxWait: maxWait, Count: &count}
}

func TestAQueuesShortfallIsTheJobsThatWaitedTooLong(t *testing.T) {
	// For a minute 3 jobs arrive each second and 1 is taken, so the job that arrives at t waits for 2t.
	flood := byMinute("queue", 3, 0, 0, 0)
	for maxWait, want := range map[time.Duration]float64{10 * time.Second: 55.0 / 60, 30 * time.Second: 45.0 / 60, 100 * time.Second: 10.0 / 60, 2 * time.Minute: 0} {
		near(t, fmt.Sprint("the share that waited over ", maxWait), run(t, queue+fixed, workers(1, maxWait), flood).Shortfall, want)
	}
	near(t, "the shortfall with enough replicas", run(t, queue+fixed, workers(3, time.Second), flood).Shortfall, 0)
	// No job is ever taken, but those of the last minute still have time.
	near(t, "the shortfall with none", run(t, queue+fixed+"min_replicas = 0", workers(0, time.Minute), byMinute("queue", 1, 1, 1, 1)).Shortfall, 0.75)
}

func TestALateJobCountsInTheHourOfItsArrival(t *testing.T) {
	load := byMinute("queue", slices.Concat(make([]float64, 59), []float64{3, 0, 0, 0})...)
	hours := run(t, queue+fixed, workers(1, time.Minute), load).Hours
	near(t, "the first hour's shortfall", hours[:1].Shortfall(), 0.5)
	near(t, "the second hour's late work", hours[1].Loads[0].Unserved, 0)
}

func TestAQueueFillsAndDrains(t *testing.T) {
	// The backlog is 30 after 15 s, which 3 replicas hold. Once nothing arrives, they work it off in 10 s.
	load := byMinute("queue", 3, 0)
	if got, want := counts(run(t, queue+downSoon, workers(1, time.Minute), load)), "1@0 3@15 1@75"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// A Value target sees the whole backlog: 30 against 15 doubles the count, and 45 then triples it.
	// Six replicas empty the queue, and the one that is left lets it grow to 30 again.
	whole := `metric "External" "queue" { value = 15 }` + "\n"
	if got, want := counts(run(t, whole+downSoon, workers(1, time.Minute), load)), "1@0 2@15 6@30 1@45 2@60 1@75"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The model is held against a plain one, which follows the queue in small steps of time.
func TestAQueueAgreesWithOneThatIsWorkedOffStepByStep(t *testing.T) {
	seeded.Check(t, func(t2 *rapid.T) {
		const perSecond = 20
		rates := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.7, 2.3, 9.1, 21.7}), 2, 8).Draw(t2, "rates")
		maxWait := rapid.IntRange(1, 100).Draw(t2, "wait")
		result := run(t, queue+downSoon, workers(1, time.Duration(maxWait)*time.Second), byMinute("queue", rates...))

		arrived := []float64{0}
		var taken, late float64
		changes := result.Counts
		for step := range len(rates) * 60 * perSecond {
			for len(changes) > 1 && changes[1].Time.Sub(start) <= time.Duration(step)*time.Second/perSecond {
				changes = changes[1:]
			}
			arrived = append(arrived, arrived[step]+rates[step/60/perSecond]/perSecond)
			taken = min(taken+float64(changes[0].Replicas)/perSecond, arrived[step+1])
			if due := step - maxWait*perSecond; due >= 0 && arrived[due+1] > taken+1e-6 {
				late += arrived[due+1] - arrived[due]
			}
		}
		if want := late / max(arrived[len(arrived)-1], 1); math.Abs(result.Shortfall-want) > 0.005 {
			t2.Fatalf("the shortfall is %g, want %g", result.Shortfall, want)
		}
	})
}
