package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state/history"
	"hpad/internal/status"
)

var errNoHistory = errors.New("this agent keeps no history: its history.retention is 0, or `hpad get` says why")

func (s Server) history(w http.ResponseWriter, r *http.Request, snapshot *status.Snapshot) {
	if s.History == nil {
		http.Error(w, errNoHistory.Error(), http.StatusConflict)
		return
	}
	given := r.URL.Query()
	request := status.HistoryRequest{Since: given.Get("since"), Until: given.Get("until"), Step: given.Get("step")}
	query := history.Query{Target: snapshot.Target}
	var err error
	if query.Since, query.Until, query.Step, err = request.Resolve(time.Now()); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, metric := range snapshot.HPA.Spec.Metrics {
		query.Metrics = append(query.Metrics, status.AxisOf(metric.Compile()))
	}
	found, err := s.History.Read(r.Context(), query)
	if err != nil {
		http.Error(w, "the history cannot be read: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	found.PeriodSeconds = snapshot.Period.Seconds()
	reply(w, found)
}

// History returns a stretch of the history of a policy's target, however many replies that takes.
func (c Client) History(ctx context.Context, key manifest.Key, request status.HistoryRequest) (status.History, error) {
	all, err := c.historyPage(ctx, key, request)
	for err == nil && all.More && len(all.Points) > 0 {
		last := all.Points[len(all.Points)-1]
		// A page starts with the last point of the one before, so that the agent can tell whether a gap follows that.
		rest := status.HistoryRequest{Since: last.Time.Format(time.RFC3339Nano), Until: all.Until.Format(time.RFC3339Nano)}
		var page status.History
		page, err = c.historyPage(ctx, key, rest)
		before := len(all.Points)
		for _, point := range page.Points {
			if point.Time.After(last.Time) {
				all.ReplicaHours.Add(all.Points[len(all.Points)-1], point)
				all.Add(point, page.Metrics)
			}
		}
		all.More = page.More && len(all.Points) > before
	}
	return all, err
}

func (c Client) historyPage(ctx context.Context, key manifest.Key, request status.HistoryRequest) (status.History, error) {
	query := url.Values{"since": {request.Since}, "until": {request.Until}, "step": {request.Step}}
	return get[status.History](ctx, c, routeOf(key)+"/history?"+query.Encode())
}
