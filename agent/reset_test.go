package agent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"hpad/targets"
)

// reset is a deploy that sets the count to 1.
func (f *fake) reset(deploy targets.Deploy, busy string) {
	f.set(func() { f.count, f.version, f.deploy, f.busy = 1, f.version+1, &deploy, busy })
}

// atTwelve runs a test on a service that its rate limit would take minutes to bring back from 1.
func atTwelve(t *testing.T, test func(t *testing.T, web *fake, d *disk, restart func() *rig)) {
	t.Helper()
	inBubble(t, func(t *testing.T, web *fake) {
		web.count, web.queue = 12, 120
		d := newDisk()
		test(t, web, d, func() *rig { return start(t, fakes{"web": web}, policy("web", "web", ""), d.option) })
	})
}

func TestAResetIsOneResetHoweverOftenTheAgentRestarts(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, d *disk, restart func() *rig) {
		d.crash(restart())
		web.reset(targets.Deploy{Prevention: "keep it so"}, "a rollout")
		for range 5 {
			r := restart()
			pass(20 * time.Second)
			if last := r.first().Conditions[3]; last.Reason != "RestorePending" || !strings.HasSuffix(last.Message, "a rollout; keep it so") {
				t.Fatalf("got %+v", last)
			}
			d.crash(r)
		}
		web.set(func() { web.busy = "" })
		restart()
		equal(t, "writes", web.written(), "12")
	})
}

func TestARestoreOfUnknownOutcomeUsesNoRateLimit(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, d *disk, restart func() *rig) {
		r := restart()
		web.reset(targets.Deploy{}, "")
		web.set(func() {
			web.onScale = func(context.Context) {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.saveErr = context.Canceled
			}
		})
		pass(15 * time.Second)
		d.crash(r)
		web.set(func() { web.onScale, web.queue = nil, 200 })
		restart()
		equal(t, "writes", web.written(), "12 16")
	})
}

func TestTheCountToRestoreIsTheLastAtRest(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*fake) targets.Deploy
		want   string
	}{
		"not one that a rollout doubled": {func(web *fake) targets.Deploy {
			web.set(func() { web.count, web.busy = 24, "a rollout" })
			pass(15 * time.Second)
			return targets.Deploy{}
		}, "12"},
		"nor one from before an unseen scale": {func(*fake) targets.Deploy { return targets.Deploy{Replaced: new(9)} }, "9"},
		"nor one from before an unseen stop":  {func(*fake) targets.Deploy { return targets.Deploy{RunningSince: time.Now().Add(time.Second)} }, "5"},
	} {
		t.Run(name, func(t *testing.T) {
			atTwelve(t, func(t *testing.T, web *fake, _ *disk, restart func() *rig) {
				restart()
				web.reset(c.before(web), "")
				pass(15 * time.Second)
				equal(t, "writes", web.written(), c.want)
			})
		})
	}
}

func TestARestoreThatFallsShortGoesOnForTenMinutes(t *testing.T) {
	for wait, want := range map[time.Duration]string{5 * time.Minute: "3 12", 11 * time.Minute: "3"} {
		atTwelve(t, func(t *testing.T, web *fake, _ *disk, restart func() *rig) {
			restart()
			web.reset(targets.Deploy{}, "")
			web.set(func() { web.most, web.scaleErr, web.readErr = 3, targets.ErrBusy, context.Canceled })
			pass(15 * time.Second)
			web.set(func() { web.most = 0 })
			pass(wait)
			web.set(func() { web.scaleErr = nil })
			pass(time.Minute)
			equal(t, "writes", web.written(), want)
		})
	}
}

func TestAWorkloadThatWasGoneIsNotRestored(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, d *disk, restart func() *rig) {
		r := restart()
		web.set(func() { web.observeErr, web.queue = targets.ErrNotFound, 10 })
		pass(15 * time.Second)
		d.crash(r)
		web.set(func() { web.observeErr = nil })
		web.reset(targets.Deploy{}, "")
		restart()
		equal(t, "writes", web.written(), "")
	})
}

func TestReplicasThatStartedDuringARolloutAreNoRestart(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, _ *disk, restart func() *rig) {
		restart()
		web.set(func() { web.count, web.busy = 24, "a rollout" })
		doubled := time.Now().Add(time.Second)
		pass(15 * time.Second)
		web.reset(targets.Deploy{RunningSince: doubled}, "")
		pass(15 * time.Second)
		equal(t, "writes", web.written(), "12")
	})
}

func TestAStopIsNoDeployThoughItsEndIsSeenAsWork(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, _ *disk, restart func() *rig) {
		restart()
		pass(time.Second)
		up := time.Now()
		web.set(func() { web.count, web.queue, web.busy = 1, 10, "someone is stopping web-12" })
		pass(15 * time.Second)
		web.reset(targets.Deploy{RunningSince: up}, "")
		pass(15 * time.Second)
		equal(t, "writes", web.written(), "")
	})
}

func TestARestoreOutlastsABadReleaseAndItsRollback(t *testing.T) {
	for name, fail := range map[string]func(*fake){
		"that keeps crashing": func(web *fake) { web.reset(targets.Deploy{Replaced: new(12)}, "it has never run well") },
		"that has exited": func(web *fake) {
			web.reset(targets.Deploy{}, "it has never run well")
			web.set(func() { web.count, web.disabled = 0, web.busy })
		},
	} {
		t.Run(name, func(t *testing.T) {
			atTwelve(t, func(t *testing.T, web *fake, _ *disk, restart func() *rig) {
				r := restart()
				fail(web)
				pass(20 * time.Minute)
				if last := r.first().Conditions[3]; !strings.Contains(last.Message, "from 12, and its restore waits: it has never run well") {
					t.Fatalf("got %+v", last)
				}
				rollback := targets.Deploy{}
				if web.count == 1 {
					rollback.Replaced = new(1)
				}
				web.set(func() { web.disabled = "" })
				web.reset(rollback, "")
				pass(15 * time.Second)
				equal(t, "writes", web.written(), "12")
			})
		})
	}
}
