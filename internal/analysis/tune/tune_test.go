package tune_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/internal/analysis/simulate"
	"hpad/internal/analysis/tune"
	"hpad/internal/policy/manifest"
)

const (
	day      = 24 * 60
	budget   = 0.005
	step     = 10
	external = `metric "External" "load" { average_value = 0.5 }` + "\n"
)

// taskOf tunes a policy on a load that has a value for every step of minutes, with 3% of noise. The policy syncs at each step, to keep the tests quick.
func taskOf(t *testing.T, body string, days int, load func(minute int) float64) tune.Task {
	t.Helper()
	if !strings.Contains(body, "max_replicas") {
		body += "\nmax_replicas = 500"
	}
	set := manifest.Read("web.hcl", strings.NewReader("hpa \"web\" {\ntarget \"Process\" { name = \"web\" }\n"+body+"\n}"))
	if err := set.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	series := demand.Series{Name: "load"}
	var times []time.Time
	for minute := 0; minute <= days*day; minute += step {
		times = append(times, time.Date(2026, 3, 2, 0, minute, 0, 0, time.UTC))
		series.Values = append(series.Values, load(minute)*(1+0.03*random.NormFloat64()))
	}
	policy := simulate.NewPolicy("web", set.HPAs[0], step*time.Minute)
	workload := simulate.Workload{Startup: 10 * time.Minute, Capacity: map[string]float64{"load": 1}, Requests: map[string]float64{"cpu": 1}}
	return tune.Task{Policy: policy, Workload: workload.Shared(policy), Demand: demand.Demand{Times: times, Series: []demand.Series{series}}, Budget: budget}
}

type result struct {
	manifest.Spec
	today, tuned simulate.Result
	notes        string
}

// run also checks that hpad reads the policy that it has written.
func run(t *testing.T, task tune.Task) result {
	t.Helper()
	hpa, report, err := tune.Run(t.Context(), task)
	if err != nil {
		t.Fatal(err)
	}
	var written bytes.Buffer
	if err := manifest.WriteYAML(&written, hpa); err != nil {
		t.Fatal(err)
	}
	if err := manifest.Read("tuned.yaml", bytes.NewReader(written.Bytes())).Problems.Err(); err != nil {
		t.Fatalf("%v in\n%s", err, &written)
	}
	return result{hpa.Spec, report.Results[0], report.Results[1], strings.Join(report.Notes, "\n")}
}

func wave(minute int) float64 { return 20 - 10*math.Cos(2*math.Pi*float64(minute)/day) }

// mornings jumps to four times its level each day at nine.
func mornings(minute int) float64 {
	if minute%day/60 == 9 {
		return 40
	}
	return 10
}

func TestAJumpAtAFixedTimeGetsAForecast(t *testing.T) {
	r := run(t, taskOf(t, external, 14, mornings))
	if r.Forecast == nil || *r.Forecast.LeadSeconds != 600 || r.tuned.ReplicaHours > 0.7*r.today.ReplicaHours || r.tuned.Hours[4*24:].Shortfall() > budget {
		t.Errorf("%.0f replica-hours and %v short, after %.0f and %v:\n%s", r.tuned.ReplicaHours, r.tuned.Shortfall, r.today.ReplicaHours, r.today.Shortfall, r.notes)
	}
	if strings.Contains(r.notes, "Warning") || !strings.Contains(r.notes, "Without the last 4 days, the search chose") {
		t.Error(r.notes)
	}
}

func TestOneFreakSpikeSizesNothingButAWeeklyOneDoes(t *testing.T) {
	withSpikes := func(isSpikeDay func(int) bool) result {
		return run(t, taskOf(t, external, 28, func(minute int) float64 {
			if isSpikeDay(minute/day) && minute%day/60 == 15 {
				return 200
			}
			return wave(minute)
		}))
	}
	calm := withSpikes(func(int) bool { return false })
	if freak := withSpikes(func(day int) bool { return day == 9 }); freak.tuned.ReplicaHours > 1.05*calm.tuned.ReplicaHours {
		t.Errorf("one spike raised the cost from %.0f to %.0f:\n%s", calm.tuned.ReplicaHours, freak.tuned.ReplicaHours, freak.notes)
	}
	if weekly := withSpikes(func(day int) bool { return day%7 == 4 }); weekly.tuned.Hours[3*24:].Shortfall() > 1.5*budget {
		t.Errorf("a weekly spike is left %v short:\n%s", weekly.tuned.Shortfall, weekly.notes)
	}
}

func TestTheUsersOwnSettingsStay(t *testing.T) {
	task := taskOf(t, external+`min_replicas = 15
metric "Resource" "memory" { average_value = "1Gi" }
fallback { replicas = 20 }
forecast { time_zone = "Asia/Tokyo" }`, 7, mornings)
	r := run(t, task)
	if *r.MinReplicas < 15 || r.MaxReplicas != 500 || r.Fallback.Replicas != 20 || r.Forecast.TimeZone != "Asia/Tokyo" || r.Metrics[1].Target().AverageValue.String() != "1Gi" {
		t.Errorf("%+v", r.Spec)
	}
	if was := task.Policy.HPA.Spec; was.Behavior != nil || was.Metrics[0].Target().AverageValue.String() != "500m" {
		t.Errorf("today's policy was changed to %+v", was)
	}
}

func TestCPUIsTakenToSaturate(t *testing.T) {
	r := run(t, taskOf(t, `metric "Resource" "cpu" { average_utilization = 40 }`, 2, wave))
	// Within the tolerance of 10%, a replica at 100% would never ask for another.
	if target := *r.Metrics[0].Target().AverageUtilization; r.tuned.Shortfall > budget || target <= 40 || target > 85 {
		t.Errorf("%v short:\n%s", r.tuned.Shortfall, r.notes)
	}
	if !strings.Contains(r.notes, "Warning: 2 days of demand is too little") {
		t.Error(r.notes)
	}
}

func TestALimitOnChangesCostsReplicaHours(t *testing.T) {
	task := taskOf(t, external, 7, wave)
	free := run(t, task)
	task.MaxChanges = 30
	calm := run(t, task)
	if free.tuned.Changes <= 7*30 || calm.tuned.Changes > 7*32 || calm.tuned.Shortfall > 2*budget {
		t.Errorf("%d changes, and with the limit %d:\n%s", free.tuned.Changes, calm.tuned.Changes, calm.notes)
	}
}

func TestABudgetThatNoPolicyMeetsIsSaidAndWastesNothing(t *testing.T) {
	r := run(t, taskOf(t, external+"max_replicas = 25", 7, wave))
	if !strings.Contains(r.notes, "Warning: no policy stays within the budget of 0.50%") || r.tuned.ReplicaHours > 0.85*25*7*24 {
		t.Errorf("%.0f replica-hours:\n%s", r.tuned.ReplicaHours, r.notes)
	}
}

func TestTuningATunedPolicyKeepsIt(t *testing.T) {
	task := taskOf(t, external, 7, wave)
	task.Policy.HPA.Spec = run(t, task).Spec
	task.Policy = simulate.NewPolicy("web", task.Policy.HPA, task.Policy.Period)
	if again := run(t, task); again.tuned.ReplicaHours > again.today.ReplicaHours {
		t.Errorf("it went from %.0f to %.0f replica-hours:\n%s", again.today.ReplicaHours, again.tuned.ReplicaHours, again.notes)
	}
}

func TestAQueueAndAPolicyAtZeroAreTuned(t *testing.T) {
	task := taskOf(t, external+"min_replicas = 0\nactivation {}", 4, wave)
	task.Workload.Queues = []string{"load"}
	task.Workload.MaxWait = 30 * time.Minute
	if r := run(t, task); r.Forecast != nil || r.tuned.Shortfall > 4*budget || r.tuned.ReplicaHours >= r.today.ReplicaHours {
		t.Errorf("%.0f replica-hours and %v short, after %.0f:\n%s", r.tuned.ReplicaHours, r.tuned.Shortfall, r.today.ReplicaHours, r.notes)
	}
}
