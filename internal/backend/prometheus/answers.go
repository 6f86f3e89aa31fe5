package prometheus

import (
	"context"
	"sync"
	"time"
)

// sameMoment is how much older than its own request a caller's answer may be. It covers the syncs of one slot.
const sameMoment = 50 * time.Millisecond

// answers has the queries that were sent just now. The zero value is ready to use.
type answers[T any] struct {
	mu sync.Mutex
	// A query that is sent later than this starts a new map, so nothing has to be removed.
	until   time.Time
	byQuery map[string]*answer[T]
}

type answer[T any] struct {
	done   chan struct{}
	result T
	err    error
	// abandoned is set if the error is only that its asker stopped waiting.
	abandoned bool
}

func (a *answers[T]) get(ctx context.Context, query string, ask func(context.Context, string) (T, error)) (T, error) {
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
	case <-ctx.Done(): // ask then fails at once, in its usual words
	}
	return ask(ctx, query)
}

func (a *answers[T]) join(query string) (shared *answer[T], isFirst bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.After(a.until) {
		a.until = now.Add(sameMoment)
		a.byQuery = map[string]*answer[T]{}
	}
	if isFirst = a.byQuery[query] == nil; isFirst {
		a.byQuery[query] = &answer[T]{done: make(chan struct{})}
	}
	return a.byQuery[query], isFirst
}
