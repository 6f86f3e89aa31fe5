package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"hpad/internal/driver"
	"hpad/internal/metric/forecast"
	"hpad/internal/panics"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/scaler"
)

const (
	// maxLearners is how many forecasts may load their past at once. It bounds the memory and the queries that this takes.
	maxLearners = 2
	// A query that failed is tried again after a pause that doubles, from the first of these to the second.
	firstQueryPause, longestQueryPause = time.Minute, 6 * time.Hour
	// mismatchFactor is how far apart a query and the history must be to count as measuring different things.
	mismatchFactor = 3
)

// errMismatch means that a forecast's query is of another demand than its metric. Trying again would not help.
var errMismatch = errors.New("it must give the demand of all replicas together, in the metric's unit")

// learningSlots makes the learners take turns, so that a thousand that start together leave room for the syncs.
type learningSlots struct {
	// A learner has a loading slot for all of its work, and the one computing slot for the part that keeps a core busy.
	loading, computing slots
}

func newLearningSlots() learningSlots {
	return learningSlots{loading: make(slots, maxLearners), computing: make(slots, 1)}
}

type slots chan struct{}

// with runs a job once a slot is free, unless ctx ends first.
func (s slots) with(ctx context.Context, job func()) {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		job()
	case <-ctx.Done():
	}
}

// learner teaches a new model the past, on a goroutine of its own. It shares nothing that changes with its worker.
type learner struct {
	setup  *Setup
	slots  learningSlots
	spec   manifest.Forecast
	period time.Duration
	target state.Target
	metric scaler.Metric
	// query is nil if no server has the demand's past.
	query driver.PastReader
}

// lesson is a model that has learned the past.
type lesson struct {
	model *forecast.Model
	// last is the time from which the model needs the demand that the syncs have measured meanwhile.
	last time.Time
	// request is what a replica last requested of the metric's resource, or 0.
	request float64
	// origin says where the past came from. The errors say why it did not come from the query, or from the history.
	origin               string
	queryErr, historyErr error
}

// isFinal is false if a better lesson may follow.
func (l lesson) isFinal() bool { return l.queryErr == nil || errors.Is(l.queryErr, errMismatch) }

// run delivers a lesson. If that lacks the query's past, it delivers another once the query works.
func (l learner) run(ctx context.Context, deliver func(lesson)) {
	for pause := firstQueryPause; ctx.Err() == nil; pause = min(2*pause, longestQueryPause) {
		var learned lesson
		l.slots.loading.with(ctx, func() { learned = l.learn(ctx, pause > firstQueryPause) })
		if learned.model != nil && ctx.Err() == nil {
			deliver(learned)
		}
		if learned.isFinal() {
			return
		}
		sleep(ctx, pause)
	}
}

// learn joins the query's past with the history's. A retry whose query fails again gives no model.
func (l learner) learn(ctx context.Context, isRetry bool) (learned lesson) {
	fresh := forecast.New(l.spec, l.period)
	now := l.setup.WallClock()
	queried := fresh.NewPast(now)
	if l.query != nil {
		learned.queryErr = panics.Catch(func() error { return l.query.ReadPast(ctx, queried) })
	}
	if isRetry && learned.queryErr != nil {
		return learned
	}
	learned.model = fresh
	l.slots.computing.with(ctx, func() {
		bug := panics.Catch(func() error {
			learned.last = fresh.Learn(l.joinWithHistory(ctx, queried, &learned))
			return nil
		})
		if bug != nil {
			learned = lesson{model: forecast.New(l.spec, l.period), historyErr: bug}
		}
	})
	return learned
}

// joinWithHistory closes the gaps of the query's past, and notes in the lesson what came from where.
// The query comes first, since the history's older days are thinned.
func (l learner) joinWithHistory(ctx context.Context, queried *forecast.Past, learned *lesson) *forecast.Past {
	recorded := learned.model.NewPast(queried.Until)
	if l.setup.RecordedDemand != nil {
		learned.request, learned.historyErr = l.setup.RecordedDemand(ctx, l.target, l.metric, recorded)
	}
	switch ratio, known := queried.RatioTo(recorded); {
	case !known || max(ratio, 1/ratio) < mismatchFactor:
		fromQuery := queried.Known()
		learned.origin = describeOrigin(fromQuery, queried.FillFrom(recorded))
		return queried
	case l.spec.Query == "":
		// The metric's own query cannot be wrong, so the metric has been edited since the history was recorded.
		learned.origin = describeOrigin(queried.Known(), 0)
		return queried
	default:
		learned.queryErr = fmt.Errorf("its result is %.4g times what hpad measured, and %w", ratio, errMismatch)
		learned.origin = describeOrigin(0, recorded.Known())
		return recorded
	}
}

func describeOrigin(fromQuery, fromHistory time.Duration) string {
	var parts []string
	if fromQuery > 0 {
		parts = append(parts, "the query ("+roughly(fromQuery)+")")
	}
	if fromHistory > 0 {
		parts = append(parts, "hpad's history ("+roughly(fromHistory)+")")
	}
	return strings.Join(parts, " and ")
}

// roughly writes a length of time in at most two units: "27d23h", "5h10m", "4m40s".
func roughly(length time.Duration) string {
	unit := time.Second
	if length >= 24*time.Hour {
		unit = time.Hour
	} else if length >= time.Hour {
		unit = time.Minute
	}
	return model.Duration(length.Round(unit)).String()
}
