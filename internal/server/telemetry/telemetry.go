// Package telemetry exports the agent's own metrics to Prometheus.
package telemetry

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hpad/internal/status"
)

// Meter counts what happens in syncs. It is a [status.Listener].
type Meter struct {
	duration, lateness prometheus.Histogram
	errors             *prometheus.CounterVec
	added              []prometheus.Collector
}

// NewMeter returns a Meter with all its counts at zero.
func NewMeter() *Meter {
	buckets := []float64{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120}
	return &Meter{
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "hpad_sync_duration_seconds", Help: "How long syncs took.", Buckets: buckets}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "hpad_sync_lateness_seconds", Help: "How long after their time syncs began.", Buckets: buckets}),
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "hpad_backend_errors_total", Help: "Failed attempts to observe a target, read a metric or scale."},
			[]string{"backend", "operation"}),
	}
}

// Add has the metrics of another part of the agent served too. It must come before Handler.
func (m *Meter) Add(collector prometheus.Collector) { m.added = append(m.added, collector) }

// Action implements [status.Listener].
func (*Meter) Action() string { return "Count" }

// Happened implements [status.Listener]. No metric counts events.
func (*Meter) Happened(status.Event) {}

// Synced counts a sync and its errors.
func (m *Meter) Synced(result status.SyncResult) error {
	m.lateness.Observe(result.Lateness.Seconds())
	m.duration.Observe(result.Duration.Seconds())
	for _, failure := range result.Failures {
		m.errors.WithLabelValues(failure.Backend, failure.Operation).Inc()
	}
	return nil
}

// Handler serves what the meter has counted, and the state of the agent's policies.
func (m *Meter) Handler(agent Agent) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.duration, m.lateness, m.errors, policyCollector{agent},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(m.added...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
