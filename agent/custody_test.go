package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"hpad/agent"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

func keyOf(name string) manifest.Key { return manifest.Key{Namespace: "default", Name: name} }

// sleeper takes its target to zero as soon as that is idle.
func sleeper(name, target string) string {
	return policy(name, target, "min_replicas = 0\nactivation { idle_seconds = 0 }")
}

func TestAPauseAndAZeroOutliveEveryChangeOfPolicy(t *testing.T) {
	type scene struct {
		*rig
		jobs    feed
		restart func(policies string) *rig
	}
	// Each change starts with the embedded policy "job" on the target, and ends with some policy on it.
	for name, change := range map[string]func(s scene) *rig{
		"a file takes over": func(s scene) *rig {
			s.load(sleeper("file", "web"))
			return s.rig
		},
		"a file takes over at a restart": func(s scene) *rig {
			r := s.restart(sleeper("file", "web"))
			s.jobs.list("web", sleeper("job", "web"))
			return r
		},
		"a file comes and goes between two syncs": func(s scene) *rig {
			s.load(sleeper("file", "web"))
			s.load("")
			return s.rig
		},
		"the policy is away for a month": func(s scene) *rig {
			s.jobs.list()
			pass(2 * time.Hour)
			s.restart("")
			pass(30 * 24 * time.Hour)
			return s.restart(sleeper("file", "web"))
		},
		"the policy goes to another target, and a new one comes": func(s scene) *rig {
			s.jobs.list("web", sleeper("job", "other"))
			pass(time.Hour)
			return s.restart(sleeper("file", "web"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, web *fake) {
				d, jobs := newDisk(), make(feed)
				drivers := fakes{"web": web, "other": {count: 1, queue: 10}}
				web.count, web.queue = 1, 0
				r := start(t, drivers, "", d.option, jobs.option)
				jobs.list("web", sleeper("job", "web"))
				r.pause(keyOf("job"), status.PauseRequest{})
				equal(t, "writes before", web.written(), "0")

				r = change(scene{r, jobs, func(policies string) *rig {
					d.crash(r)
					r = start(t, drivers, policies, d.option, jobs.option)
					return r
				}})
				web.set(func() { web.queue = 10 })
				pass(time.Hour)
				equal(t, "writes while paused", web.written(), "0")
				equal(t, "the pause", fmt.Sprint(r.first().Pause), "paused")
				r.resume(r.first().HPA.Key())
				equal(t, "writes after the resume", web.written(), "0 1")
			})
		})
	}
}

func TestAResumeIsNotUndoneByAnOldCopyOfItsPause(t *testing.T) {
	// A clock that is set back must not make the resume look older than the pause.
	for _, step := range []time.Duration{0, -time.Hour} {
		inBubble(t, func(t *testing.T, web *fake) {
			d, renamed := newDisk(), policy("renamed", "web", "")
			r := start(t, fakes{"web": web}, webPolicy, d.option)
			r.pause(webKey, status.PauseRequest{Replicas: new(7)})
			equal(t, "writes", web.written(), "7")
			r.load(renamed)
			d.offset.Store(int64(step))
			r.resume(keyOf("renamed"))
			d.crash(r)
			d.set(func() { equal(t, "records, with the old name's", len(d.records), 2) })

			r = start(t, fakes{"web": web}, renamed, d.option)
			equal(t, "the pause", r.first().Pause, nil)
		})
	}
}

func TestAnOrderToEitherOfTwoPoliciesHoldsForTheirTarget(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		jobs := make(feed)
		r := start(t, fakes{"web": web}, webPolicy, jobs.option)
		jobs.list("web", policy("job", "web", ""))
		r.pause(keyOf("job"), status.PauseRequest{Replicas: new(7)})
		equal(t, "writes", web.written(), "7")

		r.resume(webKey)
		equal(t, "the pause of the other", r.Snapshots()[1].Pause, nil)
		r.load("")
		pass(time.Hour)
		equal(t, "writes once the other has the target", web.written(), "7 2")
	})
}

func TestASuccessorWaitsForTheWriteUnderWay(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		web.queue, web.onScale = 1000, func(context.Context) { time.Sleep(25 * time.Second) }
		r := start(t, fakes{"web": web}, webPolicy)
		r.load(policy("renamed", "web", ""))
		web.set(func() { web.onScale = nil })
		pass(59 * time.Second)
		equal(t, "writes within the rate limit's period", web.written(), "6")
		pass(30 * time.Second)
		equal(t, "writes after it", web.written(), "6 10")
	})
}

func TestANewPolicyOfAnOldNameIsNotPaused(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		other := &fake{count: 1, queue: 30}
		r := start(t, fakes{"web": web, "other": other}, webPolicy)
		r.pause(webKey, status.PauseRequest{})
		r.files <- driver.Listing{}
		pass(time.Hour)
		r.load(policy("web", "other", ""))
		equal(t, "writes", other.written(), "3")
	})
}

// lease is one that no other agent wants, on a backend that may refuse this one.
type lease struct{ *disk }

func (l lease) refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.saveErr
}

func (l lease) Acquire(context.Context) error { return l.refusal() }
func (l lease) Renew(context.Context) error   { return l.refusal() }
func (l lease) Release(context.Context) error { return l.refusal() }
func (l lease) option(setup *agent.Setup)     { setup.Store, setup.Lease = l.disk, l }

func TestALeaderThatLostItsRightsTakesNoPauseAndChangesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		d := newDisk()
		r := start(t, fakes{"web": web}, webPolicy, lease{d}.option)
		d.set(func() { d.saveErr = errors.New("permission denied") })
		for _, leads := range []bool{true, false} {
			equal(t, "whether it leads", r.Leading(), leads)
			err := r.Pause(t.Context(), webKey, status.PauseRequest{Replicas: new(7)})
			equal(t, fmt.Sprint("whether this is a refusal: ", err), strings.HasPrefix(fmt.Sprint(err), "web is not paused"), true)
			equal(t, "the pause", r.first().Pause, nil)
			pass(10 * time.Second)
		}
		web.set(func() { web.queue = 30 })
		pass(time.Hour)
		equal(t, "writes and upkeep", fmt.Sprint(web.written(), web.supervised, web.maintained), "1 1")

		d.set(func() { d.saveErr = nil })
		pass(15 * time.Second)
		equal(t, "writes with its rights back", web.written(), "3")
	})
}
