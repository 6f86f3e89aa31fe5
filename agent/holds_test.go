package agent_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"hpad/internal/status"
	"hpad/targets"
)

// hold starts or renews one on the targets whose names start with web, and returns how the first stands.
func (r *rig) hold() string {
	r.t.Helper()
	held, err := r.Hold("one", status.Hold{Scope: status.Scope{Prefix: "web"}})
	equal(r.t, "holding", err, nil)
	pass(0)
	if held[0].Waits != "" {
		return held[0].Waits
	}
	return fmt.Sprint(*held[0].Count)
}

func TestAHoldWaitsForAWriteAndThenStopsEveryOneInItsScope(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		other := &fake{count: 1, queue: 10}
		web.queue, web.onScale = 30, func(context.Context) { time.Sleep(5 * time.Second) }
		r := start(t, fakes{"web": web, "other": other}, webPolicy+policy("other", "other", ""))
		equal(t, "during the write", r.hold(), "a sync is under way")
		pass(5 * time.Second)
		equal(t, "after it", r.hold(), "3")

		web.upkeep()
		web.set(func() { web.queue, web.onScale = 50, nil })
		other.set(func() { other.queue = 20 })
		for range 6 {
			pass(5 * time.Second)
			r.hold()
		}
		equal(t, "writes, and those of another target", web.written()+", "+other.written(), "3, 2")
		equal(t, "upkeep", web.upkeep(), "2 supervised, 0 maintained")
		r.EndHold("one")
		equal(t, "writes, with no time passed", web.written(), "3 5")
	})
}

func TestAHoldOutlastsARestartAndEndsByItself(t *testing.T) {
	atTwelve(t, func(t *testing.T, web *fake, d *disk, restart func() *rig) {
		r := restart()
		r.hold()
		web.reset(targets.Deploy{}, "")
		d.crash(r)
		restart()
		pass(status.HoldTTL - time.Second)
		equal(t, "writes while the deploy may yet renew it", web.written(), "")
		pass(time.Second)
		equal(t, "writes after that", web.written(), "12")
	})
}

func TestOneTeamCannotUseUpTheHolds(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		r := start(t, fakes{"web": web}, webPolicy)
		hold := func(id, holder string) error {
			_, err := r.Hold(id, status.Hold{Holder: holder})
			return err
		}
		var err error
		for i := 0; err == nil; i++ {
			err = hold(fmt.Sprint(i), "shop")
		}
		equal(t, "the refusal", err, status.ErrTooManyHolds)
		equal(t, "the team's renewal", hold("0", "shop"), nil)
		equal(t, "another team's hold", hold("bank", "bank"), nil)
		equal(t, "the operator's hold", hold("operator", ""), nil)
	})
}
