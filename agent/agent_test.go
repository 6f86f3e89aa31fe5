package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hpad/agent"
	"hpad/internal/status"
	"hpad/internal/trace"
	"hpad/scaler"
	"hpad/sources"
	"hpad/targets"
)

var webPolicy = policy("web", "web", "")

func TestOneLineForEachChangeAndSilenceBetween(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		r := start(t, fakes{"web": web}, webPolicy)
		pass(time.Hour)
		r.logged()

		web.set(func() { web.queue = 50 })
		pass(time.Hour)
		r.logged(`[INFO]  scaled: policy=web from=2 to=5 target=Fake/web reason=SucceededRescale why="queue: 25 against 10, ratio 2.500, 50 in all, wants 5"`)

		web.set(func() { web.queue = 10 })
		pass(59 * time.Second)
		r.logged()
		pass(time.Second)
		r.logged("[INFO]  scaled: policy=web from=5 to=1")
	})
}

func TestALimitEndsExactlyOnItsTick(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue = 1000
		// The first sync is the slower, so by the clock the fifth comes less than 60 s after its write.
		web.onRead = func(context.Context) { time.Sleep(time.Second) }
		start(t, fakes{"web": web}, webPolicy)
		web.set(func() { web.onRead = nil })
		pass(60 * time.Second)
		equal(t, "writes", web.written(), "6 10")
	})
}

func TestAPolicyMayHaveItsOwnPeriod(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		start(t, fakes{"web": web}, policy("web", "web", "sync_period_seconds = 1"))
		web.set(func() { web.queue = 30 })
		pass(time.Second)
		equal(t, "writes", web.written(), "3")
	})
}

func TestAProblemIsLoggedOnceAndItsEndToo(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		r := start(t, fakes{"web": web}, webPolicy)
		for port := range 40 {
			web.set(func() { web.queue, web.readErr = 0, fmt.Errorf("read tcp 127.0.0.1:%d: reset\x1b[2J", 40000+port) })
			pass(15 * time.Second)
		}
		r.logged(`[WARN]  no data, so no scale-down: policy=web reason=FailedGetExternalMetric detail="read tcp 127.0.0.1:40000: reset\x1b[2J" metric=queue`)
		equal(t, "writes", web.written(), "")

		// The metric's state is unknown while the target is, so it must not be called cleared.
		web.set(func() { web.observeErr = errors.New("no route") })
		pass(time.Minute)
		r.logged("[WARN]  cannot observe the target: policy=web reason=FailedGetScale")
		equal(t, "the condition", r.first().Conditions[0].Condition, scaler.Condition{Reason: scaler.FailedGetScale, Message: "no route"})
		equal(t, "healthy and ready", errors.Join(r.Healthy(), r.Ready()), nil)

		web.set(func() { web.faults, web.queue = faults{}, 30 })
		pass(15 * time.Second)
		r.logged("[INFO]  cleared: policy=web reason=FailedGetExternalMetric", "[INFO]  cleared: policy=web reason=FailedGetScale", "[INFO]  scaled")
	})
}

func TestWarmingUpIsLoggedOnlyIfItLasts(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.readErr = sources.ErrWarmingUp
		r := start(t, fakes{"web": web}, webPolicy)
		pass(time.Minute)
		r.logged()
		pass(15 * time.Second)
		r.logged("[WARN]  no data")
	})
}

func TestNotesAndTheMaximumAreLoggedOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.count, web.queue, web.notes = 20, 500, []targets.Note{{Reason: "CPURequest", Message: "100m"}}
		r := start(t, fakes{"web": web}, webPolicy)
		pass(time.Hour)
		r.logged("[INFO]  about the target: policy=web reason=CPURequest detail=100m", "[INFO]  at the maximum: policy=web reason=TooManyReplicas")
		web.set(func() { web.notes = []targets.Note{{Reason: "CPURequest", Message: "200m"}} })
		pass(time.Hour)
		r.logged("[INFO]  about the target: policy=web reason=CPURequest detail=200m")
	})
}

func TestADeferredScaleFollowsTheWakeAndCostsNoLimit(t *testing.T) {
	for name, block := range map[string]faults{
		"seen beforehand":    {busy: "a deployment is open"},
		"found when writing": {scaleErr: targets.ErrBusy},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, web *fake) {
				web.queue, web.faults = 1000, block
				r := start(t, fakes{"web": web}, webPolicy)
				pass(37 * time.Second)
				r.logged("[INFO]  scale deferred: policy=web reason=ScaleDeferred")
				equal(t, "the reason", r.first().Conditions[0].Reason, scaler.ScaleDeferred)

				web.set(func() { web.faults = faults{}; web.listener.Wake() })
				equal(t, "writes, with no time passed", web.written(), "6")
			})
		})
	}
}

func TestAConflictIsDecidedAgainNotSentAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue = 1000
		web.onScale = func(context.Context) { web.count, web.version, web.onScale = 9, web.version+1, nil }
		r := start(t, fakes{"web": web}, webPolicy)
		equal(t, "writes", web.written(), "13")
		r.logged("[INFO]  scaled: policy=web from=9 to=13")
	})
}

func TestEndlessConflictsDoNotSpin(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue, web.onScale = 1000, func(context.Context) { web.version++ }
		r := start(t, fakes{"web": web}, webPolicy)
		equal(t, "attempts", web.version, 3)
		r.logged("[INFO]  scale deferred")
	})
}

func TestOnlyWhatAWriteReachedCountsAgainstTheLimit(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue, web.scaleErr = 1000, errors.New("no space left")
		r := start(t, fakes{"web": web}, webPolicy)
		r.logged(`[ERROR] cannot scale: policy=web reason=FailedUpdateScale detail="no space left" from=2 to=6`)
		web.set(func() { web.most = 3 })
		pass(15 * time.Second)
		equal(t, "the message", r.first().Conditions[0].Message, "scaled from 2 to 3, short of 6: no space left")
		web.set(func() { web.faults = faults{} })
		pass(30 * time.Second)
		equal(t, "writes", web.written(), "3 6")
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue = 30
		r := start(t, fakes{"web": web}, webPolicy, func(s *agent.Setup) { s.DryRun = true })
		pass(time.Hour)
		web.set(func() { web.queue = 40 })
		pass(time.Hour)
		const line = `[INFO]  would scale: policy=web reason=ScaleWithheld detail="this is a dry run" from=2 `
		r.logged(line+"to=3", line+"to=4")
		equal(t, "writes", web.written(), "")
	})
}

func TestOfTwoPoliciesForOneTargetTheFirstRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		r := start(t, fakes{"web": web}, policy("first", "slow/web", "min_replicas = 3")+policy("second", "web", "min_replicas = 9"))
		pass(time.Hour)
		equal(t, "writes", web.written(), "3")
		loser := r.Snapshots()[1].Conditions[0]
		equal(t, "the loser's reason", loser.Reason, "DuplicateTarget")
		equal(t, "it names the winner", strings.Contains(loser.Message, `policy "first" already scales Fake/web`), true)
	})
}

func TestAHangingSourceDelaysNoOtherPolicy(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		hanging := &fake{count: 5, faults: faults{onRead: func(ctx context.Context) { <-ctx.Done() }}}
		web.queue = 30
		r := start(t, fakes{"hanging": hanging, "web": web}, policy("hanging", "hanging", "")+webPolicy)
		equal(t, "writes, with no time passed", web.written(), "3")
		equal(t, "ready before each first sync", r.Ready() == nil, false)
		pass(time.Hour)
		r.logged("[INFO]  scaled: policy=web", "[WARN]  no data, so no scale-down: policy=hanging")
		equal(t, "healthy and ready", errors.Join(r.Healthy(), r.Ready()), nil)
	})
}

func TestADriverThatIgnoresItsDeadlineTurnsHealthBad(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		stuck := make(chan struct{})
		web.onRead = func(context.Context) { <-stuck }
		r := start(t, fakes{"web": web}, webPolicy)
		pass(10 * time.Minute)
		equal(t, "the error names the policy", strings.Contains(fmt.Sprint(r.Healthy()), "the sync of web"), true)
		equal(t, "what get shows", r.troubles(), "SyncOverdue NotSyncedYet")
		close(stuck)
		pass(time.Second)
		equal(t, "healthy", r.Healthy(), nil)
	})
}

func TestStoppingFinishesAWriteAndBeginsNone(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue, web.onScale = 30, func(context.Context) { time.Sleep(time.Minute) }
		reading := &fake{count: 30, faults: faults{onRead: func(ctx context.Context) { <-ctx.Done() }}}
		r := start(t, fakes{"web": web, "reading": reading}, webPolicy+policy("reading", "reading", ""))
		r.stop()
		equal(t, "the write under way", web.written(), "3")
		equal(t, "the write not yet begun", reading.written(), "")
		r.logged("[WARN]  a scale takes long: policy=web", "[INFO]  cleared: policy=web", "[INFO]  scaled: policy=web")
	})
}

func TestSettingTheClockEndsNoWindowAndTheTraceReplays(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		inBubble(t, func(t *testing.T, web *fake) {
			var offset atomic.Int64
			folder := t.TempDir()
			file := filepath.Join(folder, "default.web.jsonl")
			start(t, fakes{"web": web}, webPolicy, func(s *agent.Setup) {
				s.WallClock = func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
				s.Listeners = []status.Listener{trace.Folder(folder)}
			})
			// The new file must carry the history, or its replay would start a window of its own.
			if err := os.Remove(file); err != nil {
				t.Fatal(err)
			}
			web.set(func() { web.queue = 10 })
			offset.Store(int64(step))
			// The window starts again with the sync that sees the step.
			pass(60 * time.Second)
			equal(t, "writes within the window", web.written(), "")
			pass(15 * time.Second)
			equal(t, "writes after the window", web.written(), "1")

			web.set(func() { web.queue, web.busy = 1000, "a deployment is open" })
			pass(15 * time.Second)
			web.set(func() { web.faults = faults{most: 2, scaleErr: errors.New("no space left")} })
			pass(15 * time.Second)
			web.set(func() { web.faults = faults{} })
			pass(15 * time.Second)
			equal(t, "the replay", replay(t, file),
				"2 ScaleDownStabilized, 2 ScaleDownStabilized, 2 ScaleDownStabilized, 2 ScaleDownStabilized, 1 SucceededRescale, 6 ScaleDeferred, 6 SucceededRescale, 6 SucceededRescale")
			equal(t, "writes", web.written(), "1 2 6")
		})
	}
}

func replay(t *testing.T, file string) string {
	t.Helper()
	recorded, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer recorded.Close()
	var steps []string
	for step, err := range trace.Replay(file, recorded, nil) {
		if err != nil {
			t.Fatal(err)
		}
		steps = append(steps, fmt.Sprint(step.Decision.Desired, " ", step.Conditions.AbleToScale.Reason))
	}
	return strings.Join(steps, ", ")
}
