package simulate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"hpad/internal/analysis/simulate"
)

// BenchmarkThirtyDays runs a noisy daily wave that needs 10 to 80 replicas. hpad tune makes hundreds of such runs.
func BenchmarkThirtyDays(b *testing.B) {
	const day = 24 * 60
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float64, 30*day)
	for i := range values {
		values[i] = 0.7 * (42 - 31*math.Cos(2*math.Pi*float64(i)/day)) * (1 + 0.05*random.NormFloat64())
	}
	load := byMinute("x", values...)
	workload := simulate.Workload{Startup: 5 * time.Minute, Requests: map[string]float64{"cpu": 1}}
	for _, metric := range []struct{ name, block string }{{"external", `metric "External" "load" { average_value = 0.7 }` + "\n"}, {"cpu", cpu}} {
		for _, window := range []int{300, 3600} {
			policy := policyOf(b, metric.block+fmt.Sprintf("behavior {\nscale_down { stabilization_window_seconds = %d }\n}", window))
			b.Run(fmt.Sprintf("%s/window=%ds", metric.name, window), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := simulate.Run(policy, workload, load); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
