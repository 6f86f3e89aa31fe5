package prometheus

import (
	"context"
	"sync"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const (
	// Rules rarely change, and the list of them can be long.
	rulesRefresh = 5 * time.Minute
	rulesRetry   = time.Minute
	rulesTimeout = 30 * time.Second
	// firstRulesWait is how long callers wait for a server's first list. None waits for a later one.
	firstRulesWait = 2 * time.Second
)

// RecordingRule is how a server computes a series from others.
type RecordingRule struct {
	Query string
	// Labels are set on each series of the query's result.
	Labels   model.LabelSet
	Interval time.Duration
}

// RecordingRules has the rules by the name of the series that they record.
type RecordingRules map[string][]RecordingRule

// ruleCache has the last list that a server gave. The zero value is ready to use.
type ruleCache struct {
	mu    sync.Mutex
	rules RecordingRules
	due   time.Time
	// firstFetch is done when the first fetch has ended, or has taken too long to wait for.
	firstFetch <-chan struct{}
}

// RecordingRules returns the last list that the server gave, and none if it has never given one: many servers lack the route.
// Callers share the result, which they must not change.
func (s *Server) RecordingRules(ctx context.Context) RecordingRules {
	select {
	case <-s.refreshRules(ctx):
	case <-ctx.Done():
	}
	s.rules.mu.Lock()
	defer s.rules.mu.Unlock()
	return s.rules.rules
}

// refreshRules starts a fetch if one is due, and returns what a caller has to wait for.
func (s *Server) refreshRules(ctx context.Context) <-chan struct{} {
	s.rules.mu.Lock()
	defer s.rules.mu.Unlock()
	if time.Now().Before(s.rules.due) {
		return s.rules.firstFetch
	}
	s.rules.due = time.Now().Add(rulesRetry)
	// The fetch is for all policies, so it outlives the read that started it.
	ctx = context.WithoutCancel(ctx)
	wait, endWait := context.WithTimeout(ctx, firstRulesWait)
	if s.rules.firstFetch == nil {
		s.rules.firstFetch = wait.Done()
	}
	go func() {
		defer endWait()
		s.fetchRules(ctx)
	}()
	return s.rules.firstFetch
}

func (s *Server) fetchRules(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	result, err := s.api.Rules(ctx, nil)
	if err != nil {
		return // the last list stands
	}
	rules := RecordingRules{}
	for _, group := range result.Groups {
		interval := time.Duration(group.Interval * float64(time.Second))
		for _, rule := range group.Rules {
			if recording, ok := rule.(v1.RecordingRule); ok {
				rules[recording.Name] = append(rules[recording.Name], RecordingRule{recording.Query, recording.Labels, interval})
			}
		}
	}
	s.rules.mu.Lock()
	defer s.rules.mu.Unlock()
	s.rules.rules = rules
	s.rules.due = time.Now().Add(rulesRefresh)
}
