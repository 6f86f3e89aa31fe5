package simulate_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/internal/analysis/simulate"
	"hpad/internal/policy/manifest"
)

var start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// byMinute holds each value for a minute.
func byMinute(name string, values ...float64) demand.Demand {
	d := demand.Demand{Series: []demand.Series{{Name: name, Values: append(values, 0)}}}
	for i := range len(values) + 1 {
		d.Times = append(d.Times, start.Add(time.Duration(i)*time.Minute))
	}
	return d
}

func policyOf(t testing.TB, body string) simulate.Policy {
	t.Helper()
	set := manifest.Read("policy", strings.NewReader("hpa \"web\" {\ntarget \"Process\" { name = \"web\" }\nmax_replicas = 500\n"+body+"\n}"))
	if err := set.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	spec := set.HPAs[0].Spec
	return simulate.Policy{Name: "web", Period: spec.SyncPeriod(15 * time.Second), Policy: spec.Policy()}
}

func run(t *testing.T, body string, workload simulate.Workload, load demand.Demand) simulate.Result {
	t.Helper()
	result, err := simulate.Run(policyOf(t, body), workload, load)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func counts(result simulate.Result) string {
	var words []string
	for _, c := range result.Counts {
		words = append(words, fmt.Sprintf("%d@%.0f", c.Replicas, c.Time.Sub(start).Seconds()))
	}
	return strings.Join(words, " ")
}

const (
	queue    = `metric "External" "queue" { average_value = 10 }` + "\n"
	cpu      = `metric "Resource" "cpu" { average_utilization = 70 }` + "\n"
	busy     = `metric "External" "busy" { value = 70 }` + "\n"
	downSoon = "behavior {\nscale_down { stabilization_window_seconds = 0 }\n}\n"
)

func TestTheFiguresAreThoseWorkedOutByHand(t *testing.T) {
	result := run(t, queue+downSoon, simulate.Workload{Startup: 20 * time.Second}, byMinute("queue", 10, 40, 20))
	// One minute each at 1, 4 and 2. The second is over the target until its replicas have started.
	got := fmt.Sprintf("%s, %.0f replica-minutes, %g s over, peak %d, %d changes", counts(result), result.ReplicaHours*60, result.OverTargetSeconds, result.Peak, result.Changes)
	if want := "1@0 4@60 2@120, 7 replica-minutes, 20 s over, peak 4, 2 changes"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheShortfallIsTheDemandThatFoundNoStartedReplica(t *testing.T) {
	// One replica serves 20, so half of the 40 goes unserved for 30 s: 10 of 70 job-minutes.
	workload := simulate.Workload{Startup: 30 * time.Second, Capacity: map[string]float64{"queue": 20}}
	near(t, "the shortfall", run(t, queue+downSoon, workload, byMinute("queue", 10, 40, math.NaN(), 20)).Shortfall, 10.0/70)

	// The policy ignores a series that needs 2 replicas, of which it has 1.
	load := byMinute("queue", 10)
	load.Series = append(load.Series, byMinute("cpu", 2).Series...)
	workload.Capacity["cpu"] = 1
	near(t, "the shortfall of the worst metric", run(t, queue, workload, load).Shortfall, 0.5)
}

func TestTheHoursBreakTheFiguresDown(t *testing.T) {
	// The load is 10 for 59 minutes, and then 40 for 31. Three replicas start across the end of the first hour.
	load := byMinute("queue", slices.Concat(slices.Repeat([]float64{10}, 59), slices.Repeat([]float64{40}, 31))...)
	result := run(t, queue, simulate.Workload{Startup: 3 * time.Minute, Capacity: map[string]float64{"queue": 10}}, load)
	var got []string
	for _, h := range result.Hours {
		got = append(got, fmt.Sprintf("%s: %.0f paid, %.0f needed, %.0f short, %d changes", h.Start.Format("15:04"), 60*h.ReplicaHours, 60*h.Loads[0].Demand, 60*h.Loads[0].Unserved, h.Changes))
	}
	if want := []string{"00:00: 63 paid, 63 needed, 3 short, 1 changes", "01:00: 120 paid, 120 needed, 6 short, 0 changes"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	near(t, "the shortfall", result.Shortfall, 9.0/183)
	near(t, "the second hour's shortfall", result.Hours[1:].Shortfall(), 6.0/120)
}

func TestComparedPoliciesShareOneCapacity(t *testing.T) {
	policies := []simulate.Policy{policyOf(t, cpu+queue), policyOf(t, `metric "External" "queue" { average_value = 20 }`), policyOf(t, queue)}
	request, limit := map[string]float64{"cpu": 1}, map[string]float64{"cpu": 2}
	for want, workload := range map[string]simulate.Workload{
		"map[cpu:1 queue:22]": {Requests: request},
		"map[cpu:2 queue:22]": {Requests: request, Limits: limit},
		"map[cpu:3 queue:5]":  {Requests: request, Limits: limit, Capacity: map[string]float64{"cpu": 3, "queue": 5}},
	} {
		if got := fmt.Sprint(workload.Shared(policies...).Capacity); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-9) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestTheLoopIsClosed(t *testing.T) {
	oneCore := map[string]float64{"cpu": 1}
	for name, test := range map[string]struct {
		policy   string
		workload simulate.Workload
		load     demand.Demand
		want     string
	}{
		"a replica that can use any amount tells the whole load": {cpu + downSoon, simulate.Workload{Requests: oneCore}, byMinute("x", 0.7, 2.8, 2.8), "1@0 4@75"},
		"a saturated one hides it":                               {cpu + downSoon, simulate.Workload{Requests: oneCore, Limits: oneCore}, byMinute("x", 0.7, 5.6, 5.6), "1@0 2@75 3@90 5@105 8@120"},
		"a gap is no reason to scale down":                       {queue + downSoon, simulate.Workload{}, byMinute("x", 40, math.NaN(), 10), "4@0 1@120"},
		"a metric with no series is left out":                    {cpu + queue + downSoon, simulate.Workload{}, byMinute("QUEUE", 40, 10), "4@0 1@60"},
		"a stale value is acted on again":                        {busy, simulate.Workload{Scrape: time.Minute}, byMinute("x", 70, 140), "1@0 2@60 4@75 8@90 16@105"},
		"a start at zero":                                        {queue + "min_replicas = 0", simulate.Workload{Count: new(0)}, byMinute("x", 0, 20), "0@0 2@60"},
		"zero and back":                                          {queue + downSoon + "min_replicas = 0\nactivation { idle_seconds = 30 }", simulate.Workload{}, byMinute("x", 5, 0, 5), "1@0 0@90 1@120"},
	} {
		if got := counts(run(t, test.policy, test.workload, test.load)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

// The log of this test is the table of bursts in docs/reference/performance.md.
func TestABurstIsFasterAndItsOvershootIsBounded(t *testing.T) {
	const burst = "behavior {\nscale_up {\nburst {\nfactor = %d\n%s\n}\n}\n}"
	onCPU := simulate.Workload{Startup: 10 * time.Second, Requests: map[string]float64{"cpu": 100}, Limits: map[string]float64{"cpu": 100}}
	scraped := simulate.Workload{Startup: 10 * time.Second, Scrape: 15 * time.Second, Limits: map[string]float64{"busy": 100}}
	for _, factor := range []int{2, 3, 4} {
		for name, test := range map[string]struct {
			metric, more string
			workload     simulate.Workload
		}{"cpu": {cpu, "", onCPU}, "scraped": {busy, "saturation = 95\nsettle_seconds = 15", scraped}} {
			var plainTime, burstTime, overshoot, worst float64
			const least, most = 4, 64
			for needed := float64(least); needed <= most; needed++ {
				load := byMinute("x", 70, 70*needed, 70*needed, 70*needed, 70*needed, 70*needed, 70*needed, 70*needed, 70*needed)
				plain, fast := run(t, test.metric, test.workload, load), run(t, test.metric+fmt.Sprintf(burst, factor, test.more), test.workload, load)
				plainTime, burstTime = plainTime+plain.OverTargetSeconds, burstTime+fast.OverTargetSeconds
				overshoot, worst = overshoot+float64(fast.Peak)/needed, max(worst, float64(fast.Peak)/needed)
			}
			const runs = most - least + 1
			t.Logf("%s, factor %d: %.0f s over target against %.0f s; the peak is %.2f times the need, at worst %.2f", name, factor, burstTime/runs, plainTime/runs, overshoot/runs, worst)
			// A step is taken only at 95% of a replica, where 70% is wanted.
			if worst > float64(factor)*70/95+0.01 || (factor > 2 && burstTime >= plainTime) {
				t.Errorf("%s, factor %d: too slow, or too far", name, factor)
			}
		}
	}
}
