package agent_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"hpad/agent"
	"hpad/internal/status"
)

// recorder is a listener that notes what it hears, and answers each result with what answer returns.
type recorder struct {
	answer func() error
	heard  chan string
}

func newRecorder(answer func() error) recorder { return recorder{answer, make(chan string, 1000)} }

func (r recorder) option(setup *agent.Setup) { setup.Listeners = append(setup.Listeners, r) }
func (recorder) Action() string              { return "Record" }
func (r recorder) Happened(e status.Event)   { r.heard <- e.Reason }

func (r recorder) Synced(result status.SyncResult) error {
	words := []string{fmt.Sprint(result.Number)}
	for _, attempt := range result.Attempts {
		words = append(words, map[bool]string{false: "starts", true: "continues"}[attempt.Continues])
	}
	r.heard <- strings.Join(words, " ")
	return r.answer()
}

func (r recorder) all() string {
	pass(0)
	var notes []string
	for len(r.heard) > 0 {
		notes = append(notes, <-r.heard)
	}
	return strings.Join(notes, ", ")
}

func TestAListenerHearsOfEachSyncAndNewEvent(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		listener := newRecorder(func() error { return nil })
		web.queue = 30
		start(t, fakes{"web": web}, webPolicy, listener.option)
		web.set(func() { web.observeErr = errors.New("down") })
		pass(30 * time.Second)
		web.set(func() { web.observeErr = nil })
		pass(15 * time.Second)
		equal(t, "what it heard", listener.all(), "SuccessfulRescale, 1 starts, FailedGetScale, 2, 3, 4 continues")
	})
}

func TestAListenerThatFailsStopsNoScaling(t *testing.T) {
	for _, answer := range []func() error{
		func() error { return errors.New("no space left") },
		func() error { panic("broken") },
	} {
		inBubble(t, func(t *testing.T, web *fake) {
			web.queue = 30
			r := start(t, fakes{"web": web}, webPolicy, newRecorder(answer).option)
			pass(time.Hour)
			r.logged("[INFO]  scaled", "[WARN]  cannot record")
		})
	}
}

func TestAListenerThatHangsDelaysNoSyncAndStartsARunAfterEachLostOne(t *testing.T) {
	inBubble(t, func(t *testing.T, web *fake) {
		disk := make(chan error)
		listener := newRecorder(func() error { return <-disk })
		r := start(t, fakes{"web": web}, webPolicy, listener.option)
		web.set(func() { web.queue = 30 })
		pass(45 * time.Second)
		r.logged("[WARN]  cannot record: policy=web reason=FailedRecord detail=\"that is stuck", "[INFO]  scaled")

		full := errors.New("no space left")
		for _, err := range []error{full, nil, full, nil} {
			disk <- err
		}
		equal(t, "what it heard", listener.all(), "1 starts, FailedRecord, SuccessfulRescale, 2 starts, 3 continues, 4 starts")
	})
}
