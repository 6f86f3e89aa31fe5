package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hpad/agent"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
)

// disk is a store that outlasts its agents, and a clock that can be set.
type disk struct {
	mu               sync.Mutex
	records          map[manifest.Key][]byte
	saves            int
	damage           string
	lastDamage       time.Time
	lost             bool
	loadErr, saveErr error
	offset           atomic.Int64
}

func newDisk() *disk { return &disk{records: map[manifest.Key][]byte{}} }

func (d *disk) option(setup *agent.Setup) {
	setup.Store, setup.WallClock = d, func() time.Time { return time.Now().Add(time.Duration(d.offset.Load())) }
}

func (d *disk) set(change func()) {
	pass(0)
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// crash stops an agent with no chance to store anything.
func (d *disk) crash(r *rig) {
	d.set(func() { d.saveErr = errors.New("killed") })
	r.stop()
	d.set(func() { d.saveErr = nil })
}

func (*disk) Name() string { return "state.db" }

func (d *disk) Load(context.Context) (state.Stored, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	stored := state.Stored{Damage: d.damage, LastDamage: d.lastDamage}
	for _, encoded := range d.records {
		record, err := state.Decode(encoded)
		if err != nil {
			return stored, err
		}
		stored.Records = append(stored.Records, record)
	}
	return stored, d.loadErr
}

func (d *disk) Save(_ context.Context, records map[manifest.Key]*state.Record) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.saveErr != nil {
		return d.saveErr
	}
	for key, record := range records {
		if d.saves++; record == nil {
			delete(d.records, key)
		} else if d.records[key], err = record.Encode(); err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) Lost() (lost bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	lost, d.lost = d.lost, false
	return lost
}

func (r *rig) problems() string {
	var reasons []string
	for _, problem := range r.Problems() {
		reasons = append(reasons, problem.Reason)
	}
	return strings.Join(reasons, " ")
}

func TestARestartKeepsTheLimitAndTheEvents(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		web.queue = 1000
		d.crash(start(t, fakes{"web": web}, webPolicy, d.option))
		pass(15 * time.Second)
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		equal(t, "events", r.events(), "SuccessfulRescale×1")
		pass(44 * time.Second)
		equal(t, "writes within the period", web.written(), "6")
		pass(time.Second)
		equal(t, "writes after it", web.written(), "6 10")
	})
}

func TestTimeSpentDownIsNoEvidenceOfLowLoad(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		d.crash(start(t, fakes{"web": web}, webPolicy, d.option))
		pass(time.Hour)
		web.queue, web.readErr = 10, errors.New("down")
		start(t, fakes{"web": web}, webPolicy, d.option)
		pass(5*time.Minute - time.Second)
		web.set(func() { web.readErr = nil })
		pass(60 * time.Second)
		equal(t, "writes within a window of the first reading", web.written(), "")
		pass(time.Second)
		equal(t, "writes after it", web.written(), "1")
	})
}

func TestACrashAroundAWriteNeitherRepeatsNorForgetsIt(t *testing.T) {
	for _, landed := range []bool{true, false} {
		inBubble(t, func(t *testing.T, web *fake) {
			d := newDisk()
			web.queue, web.scaleErr = 1000, errors.New("killed")
			web.onScale = func(context.Context) {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.saveErr = errors.New("killed")
			}
			if landed {
				web.most = 6
			}
			d.crash(start(t, fakes{"web": web}, webPolicy, d.option))
			web.faults = faults{}
			r := start(t, fakes{"web": web}, webPolicy, d.option)
			pass(59 * time.Second)
			equal(t, "writes", web.written(), "6")
			equal(t, "events", r.events(), "SuccessfulRescale×1")
		})
	}
}

func TestAWriteThatGotPartOfTheWayCountsFromItsLastTry(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue, web.scaleErr = 50, errors.New("refused")
		start(t, fakes{"web": web}, webPolicy)
		web.set(func() { web.queue = 1000 })
		pass(5 * time.Minute)
		web.set(func() { web.count, web.version, web.scaleErr = 3, 1, nil })
		pass(15 * time.Second)
		equal(t, "writes", web.written(), "6")
	})
}

func TestAPauseSurvivesARestartAndEndsOnTime(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		r.pause(webKey, status.PauseRequest{ForSeconds: new(600)})
		d.crash(r)
		pass(100 * time.Second)
		web.queue = 50
		start(t, fakes{"web": web}, webPolicy, d.option)
		pass(499 * time.Second)
		equal(t, "writes while paused", web.written(), "")
		pass(time.Second)
		equal(t, "writes after", web.written(), "5")
	})
}

func TestAClockThatIsSetCausesNoWrongStep(t *testing.T) {
	for _, c := range []struct {
		step      time.Duration
		whileDown bool
	}{{time.Hour, false}, {-time.Hour, false}, {-time.Hour, true}} {
		inBubble(t, func(t *testing.T, web *fake) {
			d, idle := newDisk(), &fake{count: 9, queue: 10}
			web.queue = 1000
			drivers, policies := fakes{"web": web, "idle": idle}, webPolicy+policy("idle", "idle", "")
			r := start(t, drivers, policies, d.option)
			if d.offset.Store(int64(c.step)); c.whileDown {
				d.crash(r)
				start(t, drivers, policies, d.option)
			}
			pass(59 * time.Second)
			equal(t, fmt.Sprint("writes too soon after ", c), web.written()+idle.written(), "6")
			pass(16 * time.Second)
			equal(t, fmt.Sprint("writes after ", c), web.written()+", "+idle.written(), "6 10, 1")
		})
	}
}

func TestAFullDiskIsReportedAndStopsOnlyAScaleDown(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		d.saveErr, web.queue = errors.New("no space left on device"), 50
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		web.set(func() { web.queue = 10 })
		pass(time.Hour)
		equal(t, "writes", web.written(), "5")
		equal(t, "problems", r.problems(), status.FailedStore)
		equal(t, "the condition", r.first().Conditions[0].Message, "would scale from 5 to 1: a scale-down must be stored first, and state.db cannot be written: no space left on device")

		d.set(func() { d.saveErr = nil })
		pass(15 * time.Second)
		equal(t, "writes with room", web.written(), "5 1")
		equal(t, "problems with room", r.problems(), "")
	})
}

func TestAfterDamageNoScaleDownComesWithinItsPeriod(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		d.damage, web.queue = "it was cut short", 10
		slow := strings.Replace(webPolicy, "scale_down { stabilization_window_seconds = 60 }", `scale_down {
  stabilization_window_seconds = 0
  policy "Pods" {
    value          = 1
    period_seconds = 120
  }
}`, 1)
		r := start(t, fakes{"web": web}, slow, d.option)
		pass(119 * time.Second)
		equal(t, "writes", web.written(), "")
		equal(t, "problems", r.problems(), status.DamagedState)
		pass(time.Hour)
		equal(t, "writes later", web.written(), "1")
		equal(t, "problems later", r.problems(), "")

		d.crash(r)
		d.damage, d.lastDamage, web.count = "", time.Now().Add(-time.Minute), 2
		start(t, fakes{"web": web}, slow, d.option)
		pass(59 * time.Second)
		equal(t, "writes after a restart that follows damage", web.written(), "1")
		pass(time.Second)
		equal(t, "writes after the rest of the period", web.written(), "1 1")
	})
}

func TestAnIdleAgentStoresItsPausesAgainWhenTheStoreIsRemoved(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		r.pause(webKey, status.PauseRequest{})
		pass(time.Minute)
		d.set(func() { d.records, d.lost = map[manifest.Key][]byte{}, true })
		pass(5 * time.Second)
		d.crash(r)
		equal(t, "warnings", strings.Count(r.logText(), "reason=StateRemoved"), 1)
		web.queue = 50
		start(t, fakes{"web": web}, webPolicy, d.option)
		pass(time.Minute)
		equal(t, "writes", web.written(), "")
	})
}

func TestAnAgentRunsNothingWithoutItsRecords(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		d.loadErr, web.queue = errors.New("no leader"), 50
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		pass(time.Minute)
		equal(t, "problems", r.problems(), status.FailedStore)
		equal(t, "whether it is ready", r.Ready() == nil, false)

		d.set(func() { d.loadErr = state.ErrNewer })
		pass(time.Second)
		r.stop()
		equal(t, "whether it refused a newer store", errors.Is(r.err, state.ErrNewer), true)
		equal(t, "writes and saves", fmt.Sprint(web.written(), d.saves), "0")
	})
}

func TestASteadyPolicyStoresNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d, blind := newDisk(), &fake{count: 2, faults: faults{readErr: errors.New("down")}}
		start(t, fakes{"web": web, "blind": blind}, webPolicy+policy("blind", "blind", ""), d.option)
		pass(time.Minute)
		d.set(func() { d.saves = 0 })
		pass(24 * time.Hour)
		d.set(func() { equal(t, "saves", d.saves, 0) })
	})
}

func TestARenamedPolicyKeepsItsLimitAndARemovedOneGoes(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		web.queue = 1000
		r := start(t, fakes{"web": web}, webPolicy, d.option)
		r.load(policy("shop", "web", ""))
		pass(59 * time.Second)
		equal(t, "writes", web.written(), "6")
		// The old name's record goes at once or with its retention, depending on which of the two workers was first.
		pass(12 * time.Minute)
		d.set(func() { equal(t, "records", len(d.records), 1) })

		r.files <- driver.Listing{}
		pass(12 * time.Minute)
		d.set(func() { equal(t, "records after the removal", len(d.records), 0) })
	})
}
