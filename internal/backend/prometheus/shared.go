package prometheus

import (
	"context"
	"sync"
	"time"
)

// shareWindow is how long callers share the answer to a query. It covers the syncs that are scheduled for the same moment.
const shareWindow = 50 * time.Millisecond

// sharedQueries lets callers who send the same query within shareWindow share one request. The zero value is ready to use.
type sharedQueries[T any] struct {
	mu sync.Mutex
	// The first query after until starts a new map, so no entry ever has to be removed.
	until   time.Time
	byQuery map[string]*answer[T]
}

type answer[T any] struct {
	done   chan struct{}
	result T
	err    error
	// abandoned is set if the request failed because the first caller's context ended. The others then send their own.
	abandoned bool
}

func (a *sharedQueries[T]) get(ctx context.Context, query string, ask func(context.Context, string) (T, error)) (T, error) {
	shared, isFirst := a.join(query)
	if isFirst {
		defer close(shared.done)
		shared.result, shared.err = ask(ctx, query)
		shared.abandoned = shared.err != nil && ctx.Err() != nil
		return shared.result, shared.err
	}
	select {
	case <-shared.done:
		if !shared.abandoned {
			return shared.result, shared.err
		}
	case <-ctx.Done(): // ask then fails at once, with its usual error
	}
	return ask(ctx, query)
}

func (a *sharedQueries[T]) join(query string) (shared *answer[T], isFirst bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.After(a.until) {
		a.until = now.Add(shareWindow)
		a.byQuery = map[string]*answer[T]{}
	}
	if isFirst = a.byQuery[query] == nil; isFirst {
		a.byQuery[query] = &answer[T]{done: make(chan struct{})}
	}
	return a.byQuery[query], isFirst
}
