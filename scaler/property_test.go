package scaler_test

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hpad/internal/testutil/seeded"
	"hpad/scaler"
)

func TestEightyReplicasStepDownToTen(t *testing.T) {
	policy := scaler.Policy{MinReplicas: 1, MaxReplicas: 100, Behavior: new(scaler.DefaultBehavior()), Metrics: []scaler.Metric{
		{Type: scaler.ExternalMetric, Name: "queue", Target: scaler.MetricTarget{Type: scaler.AverageValueTarget, Value: 1}}}}
	policy.Behavior.Down.Limits = []scaler.RateLimit{
		{Unit: scaler.PercentUnit, Value: 10, Period: time.Minute}, {Unit: scaler.PodsUnit, Value: 4, Period: time.Minute}}

	var history scaler.History
	var counts []int
	count := 80
	for at := time.Duration(0); at < time.Hour; at += 15 * time.Second {
		seen := scaler.Observation{Time: epoch.Add(at), Count: count, Readings: []scaler.Reading{{Value: new(scaler.Milli(10))}}}
		for i := range count {
			seen.Replicas = append(seen.Replicas, newReplica(strconv.Itoa(i), "ready", seen.Time))
		}
		decision := scaler.Decide(policy, history, seen)
		history = scaler.Settle(decision, scaler.Outcome{Result: scaler.Written, Reached: decision.Desired})
		if decision.Desired != count {
			count, counts = decision.Desired, append(counts, decision.Desired)
		}
	}
	if want := []int{72, 64, 57, 51, 45, 40, 36, 32, 28, 24, 20, 16, 12, 10}; !slices.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
}

// sync is one step of a random run.
type sync struct {
	history  scaler.History
	seen     scaler.Observation
	decision scaler.Decision
	outcome  scaler.Outcome
}

// forRandomRuns checks a property on runs whose count starts within bounds and above zero.
func forRandomRuns(t *testing.T, property func(*rapid.T, scaler.Policy, []sync)) {
	t.Helper()
	seeded.Check(t, func(t *rapid.T) {
		policy := drawPolicy(t)
		if policy.Behavior != nil && rapid.IntRange(0, 3).Draw(t, "burst") == 3 {
			policy.Behavior.Burst = &scaler.Burst{Threshold: 2, Saturation: new(scaler.Milli(140)), Factor: 3, Settle: 20 * time.Second, Hold: time.Minute}
		}
		count := rapid.IntRange(policy.MinReplicas, policy.MaxReplicas).Draw(t, "count")
		var run []sync
		var history scaler.History
		now := epoch
		for range 40 {
			now = now.Add(time.Duration(rapid.IntRange(1, 60).Draw(t, "gap")) * time.Second)
			s := sync{history: history, seen: drawObservation(t, policy, count, now)}
			s.decision = scaler.Decide(policy, history, s.seen)
			s.outcome.Result = rapid.SampledFrom([]scaler.Result{scaler.Written, scaler.Written, scaler.Deferred, scaler.WriteFailed}).Draw(t, "result")
			if s.outcome.Result == scaler.Written {
				count = s.decision.Desired
			}
			s.outcome.Reached = count
			history, run = scaler.Settle(s.decision, s.outcome), append(run, s)
		}
		property(t, policy, run)
	})
}

func TestTheCountStaysWithinBounds(t *testing.T) {
	forRandomRuns(t, func(t *rapid.T, policy scaler.Policy, run []sync) {
		for _, s := range run {
			if s.decision.Desired < policy.MinReplicas || s.decision.Desired > policy.MaxReplicas {
				t.Fatalf("%d is out of bounds: %q", s.decision.Desired, s.decision.Steps)
			}
		}
	})
}

func TestAFailedMetricNeverLowersTheCount(t *testing.T) {
	forRandomRuns(t, func(t *rapid.T, _ scaler.Policy, run []sync) {
		for _, s := range run {
			failed := slices.ContainsFunc(s.seen.Readings, func(r scaler.Reading) bool { return r.Error != "" || r.Value == nil && len(r.Samples) == 0 })
			if failed && s.decision.Desired < s.seen.Count {
				t.Fatalf("%d went to %d: %q", s.seen.Count, s.decision.Desired, s.decision.Steps)
			}
		}
	})
}

// The limit is worked out here from the counts that the run really had, not from the scaler's history.
func TestTheSelectedLimitIsNeverExceeded(t *testing.T) {
	forRandomRuns(t, func(t *rapid.T, policy scaler.Policy, run []sync) {
		for i, s := range run {
			step := s.decision.Desired - s.seen.Count
			if policy.Behavior == nil {
				if s.decision.Desired > max(2*s.seen.Count, 4) {
					t.Fatalf("%d went to %d", s.seen.Count, s.decision.Desired)
				}
				continue
			}
			if s.decision.Hurry {
				if step < 0 {
					t.Fatalf("a burst scaled down: %q", s.decision.Steps)
				}
				continue
			}
			rules, sign := policy.Behavior.Up, 1
			if step < 0 {
				rules, sign = policy.Behavior.Down, -1
			}
			var allowed []int
			for _, limit := range rules.Limits {
				first := slices.IndexFunc(run[:i+1], func(earlier sync) bool { return s.seen.Time.Sub(earlier.seen.Time) < limit.Period })
				start, change := run[first].seen.Count, limit.Value
				if limit.Unit == scaler.PercentUnit {
					// The margin is for float64, in which 10 × 1.1 is above 11.
					change = int(math.Ceil(float64(start*limit.Value)/100 + 1e-9))
				}
				allowed = append(allowed, max(sign*(start-s.seen.Count)+change, 0))
			}
			most := map[scaler.Select]int{scaler.SelectMax: slices.Max(allowed), scaler.SelectMin: slices.Min(allowed)}[rules.Select]
			if sign*step > most {
				t.Fatalf("sync %d moved by %d, and %d is allowed: %q", i, step, most, s.decision.Steps)
			}
		}
	})
}

func TestAStoredHistoryDecidesTheSame(t *testing.T) {
	forRandomRuns(t, func(t *rapid.T, policy scaler.Policy, run []sync) {
		// The run has gone on since, so this also shows that it changed no earlier history.
		for _, s := range run {
			stored, err := json.Marshal(s.history)
			if err != nil {
				t.Fatal(err)
			}
			var loaded scaler.History
			if err := json.Unmarshal(stored, &loaded); err != nil {
				t.Fatal(err)
			}
			if again := scaler.Decide(policy, loaded, s.seen); again.Desired != s.decision.Desired || !reflect.DeepEqual(again.Steps, s.decision.Steps) {
				t.Fatalf("got %q, want %q", again.Steps, s.decision.Steps)
			}
		}
	})
}

func TestAQuietDecisionIsTheSameButForItsWords(t *testing.T) {
	forRandomRuns(t, func(t *rapid.T, policy scaler.Policy, run []sync) {
		var history scaler.History
		for i, s := range run {
			if got, want := withoutMessages(t, history), withoutMessages(t, s.history); got != want {
				t.Fatalf("sync %d has the history %s, want %s", i, got, want)
			}
			s.seen.Quiet = true
			quiet := scaler.Decide(policy, history, s.seen)
			if quiet.Desired != s.decision.Desired || quiet.Hurry != s.decision.Hurry || quiet.Steps != nil {
				t.Fatalf("sync %d wants %d and says %q, but with words it says %q", i, quiet.Desired, quiet.Steps, s.decision.Steps)
			}
			history = scaler.Settle(quiet, s.outcome)
		}
	})
}

var storedMessage = regexp.MustCompile(`"message":"(\\.|[^"\\])*"`)

func withoutMessages(t *rapid.T, history scaler.History) string {
	stored, err := json.Marshal(history)
	if err != nil {
		t.Fatal(err)
	}
	return storedMessage.ReplaceAllString(string(stored), "")
}

func TestANewerHistoryIsRefused(t *testing.T) {
	if err := json.Unmarshal([]byte(`{"version": 2}`), new(scaler.History)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v, want a refusal that names the version", err)
	}
}

func drawPolicy(t *rapid.T) scaler.Policy {
	policy := scaler.Policy{MinReplicas: rapid.IntRange(1, 4).Draw(t, "min"), MaxReplicas: rapid.IntRange(4, 30).Draw(t, "max")}
	average := scaler.MetricTarget{Type: scaler.AverageValueTarget, Value: 100}
	policy.Metrics = rapid.SliceOfN(rapid.SampledFrom([]scaler.Metric{
		{Type: scaler.ResourceMetric, Name: "cpu", Target: scaler.MetricTarget{Type: scaler.UtilizationTarget, Utilization: 70}},
		{Type: scaler.ContainerResourceMetric, Name: "cpu", Container: "app", Target: average},
		{Type: scaler.PodsMetric, Name: "requests", Target: average},
		{Type: scaler.ObjectMetric, Name: "latency", Target: scaler.MetricTarget{Type: scaler.ValueTarget, Value: 100}},
		{Type: scaler.ExternalMetric, Name: "queue", Target: average},
	}), 1, 3).Draw(t, "metrics")
	if rapid.IntRange(0, 4).Draw(t, "behavior") < 4 {
		// Kubernetes forgets a change after its own direction's longest period, even while a longer
		// period of the other direction covers it. A limit is exact only where the two are equal.
		longest := time.Duration(rapid.IntRange(1, 180).Draw(t, "longest period")) * time.Second
		policy.Behavior = &scaler.Behavior{Up: drawRules(t, longest), Down: drawRules(t, longest)}
	}
	return policy
}

func drawRules(t *rapid.T, longest time.Duration) scaler.Rules {
	rules := scaler.Rules{
		Window:    time.Duration(rapid.IntRange(0, 90).Draw(t, "window")) * time.Second,
		Tolerance: rapid.Float64Range(0, 0.3).Draw(t, "tolerance"),
		Select:    rapid.SampledFrom([]scaler.Select{scaler.SelectMax, scaler.SelectMin, scaler.SelectMax, scaler.SelectDisabled}).Draw(t, "select"),
	}
	for i := range rapid.IntRange(1, 3).Draw(t, "limits") {
		limit := scaler.RateLimit{Unit: scaler.PodsUnit, Value: rapid.IntRange(1, 6).Draw(t, "value"), Period: longest / time.Duration(i+1)}
		if rapid.Bool().Draw(t, "percent") {
			limit.Unit, limit.Value = scaler.PercentUnit, limit.Value*15
		}
		rules.Limits = append(rules.Limits, limit)
	}
	return rules
}

func drawObservation(t *rapid.T, policy scaler.Policy, count int, now time.Time) scaler.Observation {
	seen := scaler.Observation{Time: now, Count: count}
	kinds := rapid.SliceOfN(rapid.SampledFrom([]string{"ready", "ready", "ready", "starting", "unready", "lapsed", "pending", "stopping", "failed"}), 1, 4).Draw(t, "kinds")
	for i := range count {
		seen.Replicas = append(seen.Replicas, newReplica(strconv.Itoa(i), kinds[i%len(kinds)], now))
	}
	for _, metric := range policy.Metrics {
		value := rapid.SampledFrom([]scaler.Milli{0, 20, 70, 100, 150, 400, 3000, -50, math.MaxInt64}).Draw(t, "value")
		reading := scaler.Reading{Samples: map[string]scaler.Sample{}}
		switch gaps := rapid.IntRange(0, 9).Draw(t, "gaps"); {
		case gaps == 9:
			reading.Error = "down"
		case gaps == 8:
		case metric.Type.PerReplica():
			for _, replica := range seen.Replicas[min(gaps/3, count):] {
				reading.Samples[replica.ID] = scaler.Sample{Value: value, Time: now, Window: 15 * time.Second}
			}
		default:
			reading.Value = &value
		}
		seen.Readings = append(seen.Readings, reading)
	}
	return seen
}
