package nomad

import (
	"context"
	"time"
)

// shared lets the policies of a job's groups share one fetch, where each would make its own.
type shared[T any] struct {
	// turn holds the last result, except during a fetch.
	turn chan fetched[T]
}

type fetched[T any] struct {
	value T
	began time.Time
}

func newShared[T any]() shared[T] {
	s := shared[T]{make(chan fetched[T], 1)}
	s.turn <- fetched[T]{}
	return s
}

// get returns the result of a fetch that began after this call did, so it is as fresh as one of the caller's own.
func (s shared[T]) get(ctx context.Context, fetch func(last T) (T, error)) (none T, err error) {
	asked := time.Now()
	select {
	case last := <-s.turn:
		defer func() { s.turn <- last }()
		if last.began.After(asked) {
			return last.value, nil
		}
		next := fetched[T]{began: time.Now()}
		if next.value, err = fetch(last.value); err != nil {
			return none, err
		}
		last = next
		return last.value, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
