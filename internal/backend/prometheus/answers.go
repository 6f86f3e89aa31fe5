package prometheus

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/common/model"
)

// sameMoment is how much older than its own request a caller's answer may be. It covers the syncs of one slot.
const sameMoment = 50 * time.Millisecond

// answers has the queries that were sent just now. The zero value is ready to use.
type answers struct {
	mu sync.Mutex
	// A query that is sent later than this starts a new map, so nothing has to be removed.
	until   time.Time
	byQuery map[string]*answer
}

type answer struct {
	done   chan struct{}
	vector model.Vector
	err    error
	// abandoned is set if the error is only that its asker stopped waiting.
	abandoned bool
}

func (a *answers) get(ctx context.Context, query string, ask func(context.Context, string) (model.Vector, error)) (model.Vector, error) {
	shared, isFirst := a.join(query)
	if isFirst {
		defer close(shared.done)
		shared.vector, shared.err = ask(ctx, query)
		shared.abandoned = shared.err != nil && ctx.Err() != nil
		return shared.vector, shared.err
	}
	select {
	case <-shared.done:
		if !shared.abandoned {
			return shared.vector, shared.err
		}
	case <-ctx.Done(): // ask then fails at once, in its usual words
	}
	return ask(ctx, query)
}

func (a *answers) join(query string) (shared *answer, isFirst bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); now.After(a.until) {
		a.until, a.byQuery = now.Add(sameMoment), map[string]*answer{}
	}
	if isFirst = a.byQuery[query] == nil; isFirst {
		a.byQuery[query] = &answer{done: make(chan struct{})}
	}
	return a.byQuery[query], isFirst
}
