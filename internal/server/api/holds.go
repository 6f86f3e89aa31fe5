package api

import (
	"context"
	"net/http"
	"net/url"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

func (s Server) hold(w http.ResponseWriter, r *http.Request) {
	var scope status.Scope
	if err := decodeBody(r, &scope); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	hold, err := s.holdFor(r, scope)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	held, err := s.Agent.Hold(holdID(r), hold)
	if err != nil {
		replyStatus(w, err)
		return
	}
	reply(w, manifest.NewList(held))
}

func (s Server) endHold(w http.ResponseWriter, r *http.Request) {
	s.Agent.EndHold(holdID(r))
	replyStatus(w, nil)
}

// Hold starts or renews a deploy's hold on some targets, and returns the state of each.
func (c Client) Hold(ctx context.Context, id string, scope status.Scope) ([]status.Held, error) {
	held, err := ask[manifest.List[status.Held]](ctx, c, http.MethodPut, holdsRoute+"/"+url.PathEscape(id), scope)
	return held.Items, err
}

// EndHold lets the agent scale the held targets again.
func (c Client) EndHold(ctx context.Context, id string) error {
	_, err := c.call(ctx, http.MethodDelete, holdsRoute+"/"+url.PathEscape(id), nil)
	return err
}
