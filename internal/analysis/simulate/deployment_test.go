package simulate_test

import (
	"testing"
	"time"

	"hpad/internal/analysis/simulate"
)

func TestAScaleWaitsForTheDeploymentOfTheLast(t *testing.T) {
	// The rate limit spreads a rise from 1 to 20 over three scales. A fall from 20 can go one replica at a time.
	const stepDown = "behavior {\nscale_down {\nstabilization_window_seconds = 0\npolicy \"Pods\" {\nvalue = 1\nperiod_seconds = 1\n}\n}\n}\n"
	rise := []float64{200, 200, 200, 200, 200, 200, 200, 200}
	for name, test := range map[string]struct {
		policy        string
		load          []float64
		count         int
		startup, wait time.Duration
		bypass        simulate.Bypass
		want          string
	}{
		"no deployments":                     {downSoon, rise, 1, 30 * time.Second, 0, simulate.BypassNever, "1@0 5@0 10@15 20@30"},
		"the start-up and the wait add up":   {downSoon, rise, 1, 30 * time.Second, 12 * time.Second, simulate.BypassIfStuck, "1@0 5@0 10@42 20@84"},
		"a scale-up may bypass":              {downSoon, rise, 1, 30 * time.Second, 12 * time.Second, simulate.BypassForScaleUps, "1@0 5@0 10@15 20@30"},
		"a slow start makes it stuck":        {downSoon, rise, 1, 3 * time.Minute, 12 * time.Second, simulate.BypassIfStuck, "1@0 5@0 10@60 20@75"},
		"with no bypass it lasts to its end": {downSoon, rise, 1, 3 * time.Minute, 12 * time.Second, simulate.BypassNever, "1@0 5@0 10@192 20@384"},
		"a scale-down opens one, and waits":  {stepDown, []float64{10}, 20, 30 * time.Second, 20 * time.Second, simulate.BypassForScaleUps, "20@0 19@0 18@20 17@40"},
		"a scale to zero opens none":         {downSoon + "min_replicas = 0", []float64{0, 10}, 1, 0, 5 * time.Minute, simulate.BypassNever, "1@0 0@0 1@60"},
	} {
		workload := simulate.Workload{Count: &test.count, Startup: test.startup, Deployment: simulate.Deployment{Wait: test.wait, Bypass: test.bypass}}
		if got := counts(run(t, queue+test.policy, workload, byMinute("queue", test.load...))); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
