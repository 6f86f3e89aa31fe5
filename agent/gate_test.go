package agent_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"hpad/agent"
	"hpad/internal/status"
	"hpad/targets"
)

func (f *fake) upkeep() (calls string) {
	f.set(func() {
		calls = fmt.Sprintf("%d supervised, %d maintained", f.supervised, f.maintained)
		f.supervised, f.maintained = 0, 0
	})
	return calls
}

func TestUpkeepPassesTheGate(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		r := start(t, fakes{"web": web}, webPolicy)
		equal(t, "a sync", web.upkeep(), "1 supervised, 1 maintained")
		r.pause(webKey, status.PauseRequest{})
		equal(t, "a paused sync", web.upkeep(), "1 supervised, 0 maintained")
		r.stop()
		start(t, fakes{"web": web}, webPolicy, func(s *agent.Setup) { s.DryRun = true })
		equal(t, "a dry run", web.upkeep(), "0 supervised, 0 maintained")
	})
}

func TestNotEvenAPauseLowersToAnUnsafeCount(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.unsafe = &targets.Unsafe{Min: 1, Max: 1, Why: "the healthy one would go"}
		r := start(t, fakes{"web": web}, webPolicy)
		r.pause(webKey, status.PauseRequest{Replicas: new(1)})
		equal(t, "writes", web.written(), "")
		r.pause(webKey, status.PauseRequest{Replicas: new(0)})
		equal(t, "writes for a count that is safe", web.written(), "0")
	})
}

func TestAnOutageStartsTheWindowAgainAndAFailedReadOnlyStopsIt(t *testing.T) {
	for outage, rest := range map[time.Duration]time.Duration{15 * time.Second: 30 * time.Second, time.Hour: 75 * time.Second} {
		inBubble(t, func(t *testing.T, web *fake) {
			start(t, fakes{"web": web}, webPolicy)
			web.set(func() { web.queue = 10 })
			pass(30 * time.Second)
			web.set(func() { web.readErr = errors.New("down") })
			pass(outage)
			web.set(func() { web.readErr = nil })
			pass(rest - 16*time.Second)
			equal(t, fmt.Sprint("writes too soon after ", outage), web.written(), "")
			pass(16 * time.Second)
			equal(t, fmt.Sprint("writes after ", outage), web.written(), "1")
		})
	}
}

func TestAReconcilerGetsOneScaleAMinute(t *testing.T) {
	for name, c := range map[string]struct {
		count  int
		deploy *targets.Deploy
	}{"a lower count": {1, nil}, "a lower count by a deploy": {1, &targets.Deploy{}}, "a higher count": {30, nil}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, web *fake) {
				r := start(t, fakes{"web": web}, policy("web", "web", "sync_period_seconds = 1"))
				reconcile := func(rounds int) {
					for range rounds {
						web.set(func() { web.count, web.version, web.deploy = c.count, web.version+1, c.deploy })
						pass(3 * time.Second)
					}
				}
				reconcile(2)
				web.set(func() { web.writes = nil })
				reconcile(62)
				web.set(func() { equal(t, "scales in the three minutes after the first two were undone", len(web.writes), 3) })
				equal(t, "what get shows", r.troubles(), "RepeatedResets ScaleDeferred")

				pass(time.Hour)
				equal(t, "what get shows once it has stopped", r.troubles(), "")
				web.set(func() { web.queue, web.writes = 30, nil })
				pass(time.Second)
				web.set(func() { web.queue = 40 })
				pass(time.Second)
				equal(t, "writes then", web.written(), "3 4")
			})
		})
	}
}

func TestAWatchedTargetIsSupervisedAtOnceEvenWhileASourceHangs(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		start(t, fakes{"web": web}, webPolicy)
		web.upkeep()
		web.changed()
		equal(t, "between syncs", web.upkeep(), "1 supervised, 0 maintained")
		web.set(func() { web.onRead = func(ctx context.Context) { <-ctx.Done() } })
		pass(16 * time.Second)
		web.upkeep()
		web.changed()
		equal(t, "during a read", web.upkeep(), "1 supervised, 0 maintained")
	})
}
