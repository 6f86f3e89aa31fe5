package simulate_test

import (
	"html"
	"math"
	"strings"
	"testing"
	"time"

	"hpad/internal/analysis/demand"
	"hpad/internal/analysis/simulate"
)

func report(t *testing.T, workload simulate.Workload, load demand.Demand, bodies ...string) simulate.Report {
	t.Helper()
	var policies []simulate.Policy
	for _, body := range bodies {
		policies = append(policies, policyOf(t, body))
	}
	workload = workload.Shared(policies...)
	var results []simulate.Result
	for _, body := range bodies {
		results = append(results, run(t, body, workload, load))
	}
	return simulate.NewReport(results, workload, load, []string{"A comma is a <decimal> mark."})
}

func page(t *testing.T, r simulate.Report) string {
	t.Helper()
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing", part)
		}
	}
}

func TestOnARampOnlyThePolicyThatSaturatesFallsShort(t *testing.T) {
	ramp, err := demand.Ramp.Over(start, time.Hour, 1, 12)
	if err != nil {
		t.Fatal(err)
	}
	oneCore := map[string]float64{"cpu": 1}
	results := report(t, simulate.Workload{Startup: time.Minute, Requests: oneCore, Limits: oneCore}, ramp,
		`metric "Resource" "cpu" { average_utilization = 50 }`, `metric "Resource" "cpu" { average_utilization = 90 }`).Results
	roomy, tight := results[0], results[1]
	if tight.ReplicaHours >= roomy.ReplicaHours || tight.OverTargetSeconds >= roomy.OverTargetSeconds {
		t.Errorf("by its own target, 90%% should look cheaper and safer: %g hours and %g s, against %g and %g", tight.ReplicaHours, tight.OverTargetSeconds, roomy.ReplicaHours, roomy.OverTargetSeconds)
	}
	if roomy.Shortfall != 0 || tight.Shortfall < 0.005 {
		t.Errorf("the shortfall is %g at 50%% and %g at 90%%, want none and some", roomy.Shortfall, tight.Shortfall)
	}
}

func TestThePageHasEveryRemark(t *testing.T) {
	r := report(t, simulate.Workload{}, byMinute("queue", 10, math.NaN(), 10), queue+cpu)
	r.Title = "A <title>"
	r.Notes = append(r.Notes, "A <note>.")
	mustHave(t, strings.Join(r.Remarks(), "\n"), "no series for cpu, so", "gaps of 1m0s", "One replica serves queue=11.", "For queue that is a guess", "<decimal>", "<note>")
	written := page(t, r)
	for _, sentence := range append(r.Remarks(), r.Title) {
		mustHave(t, written, html.EscapeString(sentence))
	}
}

func TestAmountsHaveTheMetricsUnit(t *testing.T) {
	const mebibyte = 1 << 20
	load := byMinute("memory", 1536*mebibyte)
	load.Series = append(load.Series, byMinute("cpu", 0.1).Series...)
	workload := simulate.Workload{Requests: map[string]float64{"memory": 512 * mebibyte, "cpu": 0.25}, Count: new(1)}
	r := report(t, workload, load, `metric "Resource" "memory" { average_utilization = 70 }`+"\n"+cpu+fixed)
	mustHave(t, page(t, r), "memory=512Mi, cpu=250m", "demand for memory, in bytes: web, from 0 to 1.5Gi", "demand for cpu, in cores: web, from 0 to 250m")
}

func TestTheTradeOffShowsTheCheapestPolicyAtEachShortfall(t *testing.T) {
	r := report(t, simulate.Workload{}, byMinute("queue", 10), queue)
	marked := []simulate.Point{{Policy: "web", ReplicaHours: 120, Shortfall: 0.004}}
	r.TradeOff = &simulate.TradeOff{Budget: 0.005, Marked: marked, Tried: []simulate.Point{
		{Policy: "safe", ReplicaHours: 200}, {Policy: "beaten", ReplicaHours: 150, Shortfall: 0.009}, {Policy: "chosen", ReplicaHours: 120, Shortfall: 0.004},
		{Policy: "risky", ReplicaHours: 100, Shortfall: 0.01}, {Policy: "wasteful", ReplicaHours: 9000},
	}}
	var rows []string
	for _, row := range r.TradeOffTable()[1:] {
		rows = append(rows, strings.Join(row, "|"))
	}
	if got, want := strings.Join(rows, "\n"), "1.00%|100.0|  risky\n── the budget: 0.5% ──\n0.40%|120.0|* web\n0%|200.0|  safe"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	// The axes go from 95 to 205 replica-hours, and from 1% down to 0.01%.
	mustHave(t, page(t, r), `points="4.55,0 22.73,19.9 95.45,100 "`, `y1="15.05%"`, "budget 0.5%", "beaten: 150.0 replica-hours, 0.90% short", "<b>A</b> web: 120.0")

	for _, tradeOff := range []simulate.TradeOff{{}, {Tried: []simulate.Point{{}}}, {Budget: 1, Tried: []simulate.Point{{ReplicaHours: 120, Shortfall: 1}}}} {
		tradeOff.Marked = marked
		r.TradeOff = &tradeOff
		if written := page(t, r); strings.Contains(written, "NaN") || strings.Contains(written, "Inf") {
			t.Errorf("%v cannot be drawn", tradeOff)
		}
	}
}
