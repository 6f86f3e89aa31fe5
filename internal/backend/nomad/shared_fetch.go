package nomad

import (
	"context"
	"time"
)

// sharedFetch lets concurrent callers, such as the policies of one job's groups, share one fetch.
type sharedFetch[T any] struct {
	// turn holds the last result. It is empty during a fetch, and so serves as the lock.
	turn chan fetched[T]
}

type fetched[T any] struct {
	value T
	began time.Time
}

func newSharedFetch[T any]() sharedFetch[T] {
	s := sharedFetch[T]{make(chan fetched[T], 1)}
	s.turn <- fetched[T]{}
	return s
}

// get returns the result of a fetch that began after this call did, so the result is as fresh as if the caller had fetched it alone.
func (s sharedFetch[T]) get(ctx context.Context, fetch func(last T) (T, error)) (none T, err error) {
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
