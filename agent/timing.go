package agent

import (
	"context"
	"sync"
	"time"
)

func withTimeout(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// inBackground runs a job, past the end of ctx, until stop is called. That waits for it.
func inBackground(ctx context.Context, job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { job(ctx) })
	return func() { cancel(); running.Wait() }
}

func signal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
