package prometheus

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// Rules rarely change, and the list of them can be long.
	rulesRefresh = 5 * time.Minute
	rulesRetry   = time.Minute
	rulesTimeout = 30 * time.Second
	// firstRulesWait is how long callers wait for a server's first list. Later lists are fetched in the background.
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

// fetchRules leaves the last list standing if the server gives none.
func (s *Server) fetchRules(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	var list ruleList
	err := s.get(ctx, "rules", nil, &list)
	isPartial := errors.Is(err, ErrPartial)
	rules, isValid := list.recordingRules()
	if !isValid || err != nil && !isPartial {
		return
	}
	s.rules.mu.Lock()
	defer s.rules.mu.Unlock()
	if isPartial {
		// A partial list lacks the rules of any ruler that did not answer, so the earlier rules are kept.
		known := RecordingRules{}
		maps.Copy(known, s.rules.rules)
		maps.Copy(known, rules)
		s.rules.rules = known
		return
	}
	s.rules.rules = rules
	s.rules.due = time.Now().Add(rulesRefresh)
}

// ruleList is the data of the rules route.
type ruleList struct {
	Groups []struct {
		Interval float64 `json:"interval"`
		Rules    []struct {
			Type   string `json:"type"`
			Name   string `json:"name"`
			Query  string `json:"query"`
			Labels labels `json:"labels"`
		} `json:"rules"`
	} `json:"groups"`
}

func (l ruleList) recordingRules() (rules RecordingRules, isValid bool) {
	rules = RecordingRules{}
	for _, group := range l.Groups {
		if group.Rules == nil {
			return nil, false
		}
		interval := time.Duration(group.Interval * float64(time.Second))
		for _, rule := range group.Rules {
			if rule.Type == "" || rule.Name == "" || rule.Query == "" {
				return nil, false
			}
			if rule.Type == "recording" {
				rules[rule.Name] = append(rules[rule.Name], RecordingRule{rule.Query, model.LabelSet(rule.Labels), interval})
			}
		}
	}
	return rules, l.Groups != nil
}
