package agent

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"hpad/internal/metric/forecast"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
)

const (
	// longestLoadingHold is how long a forecast keeps the count while it loads its past. It is room for thousands of them.
	longestLoadingHold = 15 * time.Minute
	// maxRecentDemands is how many syncs a model can catch up on, of those that ran while it learned.
	maxRecentDemands = 64
	// staleAge is the age from which a reading no longer tells the present demand. Prometheus draws the same line.
	staleAge = 5 * time.Minute
)

// forecaster is a worker's forecast, for as long as that is of the same subject. Only the worker's goroutine uses it.
type forecaster struct {
	subject forecastSubject
	// period is the last sync period that is known to give the model's step.
	period, step time.Duration
	// lesson has no model until the first one has come.
	lesson
	// lessons is nil once the learner has ended. Until then, recent has the demands that its model will have missed.
	lessons      chan lesson
	recent       []timedDemand
	stopLearning context.CancelFunc
	// heldCount is what the forecast keeps while it loads, up to heldUntil.
	heldCount int
	heldUntil time.Time
	// request is the last known request of a replica. A workload at zero has no replica to show it.
	request float64
	// announced is the reason that the operator last heard of.
	announced forecast.Reason
}

type timedDemand struct {
	at     time.Time
	demand float64
}

// observe adds the demand of a sync.
func (f *forecaster) observe(at time.Time, demand float64) {
	if f.model != nil {
		f.model.Observe(at, demand)
	}
	if f.lessons != nil {
		f.recent = append(slices.Delete(f.recent, 0, max(len(f.recent)+1-maxRecentDemands, 0)), timedDemand{at, demand})
	}
}

// takeLesson goes over to the learner's model, if that has one ready.
func (f *forecaster) takeLesson() (taken bool) {
	select {
	case f.lesson = <-f.lessons:
	default:
		return false
	}
	for _, missed := range f.recent {
		if !missed.at.Before(f.last) {
			f.model.Observe(missed.at, missed.demand)
		}
	}
	f.request = cmp.Or(f.request, f.lesson.request)
	if f.isFinal() {
		f.lessons = nil
		f.recent = nil
	}
	return true
}

// demandOf returns the load of all replicas together, and nil if the reading may be too low or too old.
func demandOf(metric scaler.Metric, reading scaler.Reading, seen scaler.Observation) *float64 {
	switch {
	case metric.Type.PerReplica() && seen.Count == 0:
		// No replica uses anything. A gap in its place would keep the forecast from ever waking the workload.
		return new(0.0)
	case reading.Doubt != "", reading.Age != nil && *reading.Age > staleAge:
		return nil
	}
	return status.TotalLoad(metric, reading, seen)
}

// look returns the forecast at a sync.
func (f *forecaster) look(spec manifest.Forecast, policy scaler.Policy, metric scaler.Metric, now time.Time) status.Forecast {
	shown := status.Forecast{LearnedFrom: f.origin, PastError: f.describeErrors()}
	shown.Metric = metric.String()
	shown.LeadSeconds = *spec.LeadSeconds
	if metric.Type.IsResource() {
		shown.Unit = "cores"
	}
	if f.model == nil {
		shown.Reason = forecast.LoadingPast
		shown.Message = "it is loading the past demand"
		return shown
	}
	f.model.SetMode(spec.Mode)
	outlook := f.model.Outlook(now)
	shown.Reason = outlook.Reason
	shown.Message = f.model.Explain(outlook)
	if outlook.HasDemand() {
		shown.Expected = &outlook.Demand
		shown.Replicas = f.replicasFor(outlook, metric, policy.Activation)
		shown.Outcome = f.model.LastOutcome()
		shown.Accuracy = f.model.Accuracy()
		roundFigures(&shown.ForecastFigures)
	}
	return shown
}

// roundFigures keeps thousandths, as a reading has. More digits would mean nothing, and take room in the history at each sync.
func roundFigures(f *status.ForecastFigures) {
	figures := []*float64{f.Expected}
	if f.Outcome != nil {
		figures = append(figures, &f.Outcome.Expected, &f.Outcome.Came)
	}
	if f.Accuracy != nil {
		figures = append(figures, &f.Accuracy.Covered, &f.Accuracy.Error)
	}
	for _, figure := range figures {
		*figure = math.Round(*figure*1000) / 1000
	}
}

// replicasFor returns nil for a Utilization target while no replica's request is known.
func (f *forecaster) replicasFor(outlook forecast.Outlook, metric scaler.Metric, activation *scaler.Activation) *int {
	perReplica := float64(metric.Target.Value) / 1000
	if metric.Target.Type == scaler.UtilizationTarget {
		perReplica = f.request * float64(metric.Target.Utilization) / 100
	}
	if perReplica == 0 {
		return nil
	}
	return new(outlook.Replicas(metric, perReplica, activation))
}

// floors returns what a forecast asks of the decision.
func (f *forecaster) floors(shown status.Forecast, mode manifest.ForecastMode, count int) []scaler.Floor {
	switch {
	case shown.Reason == forecast.Active && shown.Replicas != nil:
		why := fmt.Sprintf("the forecast expects %s within %d s, %s", shown.Format(*shown.Expected), shown.LeadSeconds, shown.Message)
		return []scaler.Floor{{Count: *shown.Replicas, Why: why}}
	// Some of the replicas may be there for a peak that the forecast expected before a restart or an edit.
	case shown.Reason == forecast.LoadingPast && mode == manifest.ScaleMode && time.Now().Before(f.heldUntil):
		return []scaler.Floor{{Count: min(f.heldCount, count), Why: "the forecast keeps the count while it loads the past demand"}}
	}
	return nil
}

func (l lesson) describeErrors() string {
	switch {
	case l.queryErr != nil && l.historyErr != nil:
		return clip(fmt.Sprintf("the history: %v; the query: %v", l.historyErr, l.queryErr))
	case l.queryErr != nil:
		return clip("the query: " + l.queryErr.Error())
	case l.historyErr != nil:
		return clip("the history: " + l.historyErr.Error())
	}
	return ""
}
