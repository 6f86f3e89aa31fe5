package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"hpad/targets"
)

func TestAPanicIsItsPolicysConditionAndTheOthersGoOn(t *testing.T) {
	for method, want := range map[string]struct{ trouble, writes string }{
		"Open":      {"InternalError", ""},
		"Observe":   {"InternalError", ""},
		"Scale":     {"InternalError", ""},
		"Read":      {"FailedGetExternalMetric", ""},
		"Supervise": {"InternalError", "5"},
		"Maintain":  {"InternalError", "5"},
	} {
		inBubble(t, func(t *testing.T, web *fake) {
			worker := &fake{count: 2, queue: 20}
			web.queue, web.panicsIn = 50, method
			r := start(t, fakes{"web": web, "worker": worker}, webPolicy+policy("worker", "worker", ""))
			worker.set(func() { worker.queue = 40 })
			pass(time.Minute)
			equal(t, method+": troubles", r.troubles(), want.trouble)
			equal(t, method+": writes", web.written(), want.writes)
			equal(t, method+": the other policy's writes", worker.written(), "4")
			equal(t, method+": lines about it", strings.Count(r.logText(), "this is a bug in hpad: panic: broken "+method+", in hpad/agent_test.(*fake).enter:"), 1)
			equal(t, method+": health", r.Healthy(), nil)

			web.set(func() { web.panicsIn = "" })
			pass(time.Minute)
			equal(t, method+": troubles afterwards", r.troubles(), "")
			equal(t, method+": writes afterwards", web.written(), "5")
		})
	}
}

func (r *rig) logText() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func TestAHugeMessageFromADriverIsClippedEverywhere(t *testing.T) {
	huge := "it began" + strings.Repeat("x", 3<<20)
	for i, fault := range []faults{
		{observeErr: errors.New(huge)}, {readErr: errors.New(huge)}, {scaleErr: errors.New(huge)},
		{busy: huge}, {disabled: huge}, {warning: huge},
		{notes: []targets.Note{{Reason: "Odd", Message: huge, Warning: true}}},
		{shortage: &targets.Shortage{Replicas: 1, Cause: huge}},
	} {
		inBubble(t, func(t *testing.T, web *fake) {
			d := newDisk()
			web.queue, web.faults = 50, fault
			r := start(t, fakes{"web": web}, webPolicy, d.option)
			pass(time.Minute)
			stored, loadErr := d.Load(t.Context())
			record, recordErr := json.Marshal(stored.Records)
			object, objectErr := json.Marshal(r.first().Object())
			equal(t, "errors", errors.Join(loadErr, recordErr, objectErr), nil)
			for place, text := range map[string]string{"log": r.logText(), "record": string(record), "status": string(object)} {
				equal(t, fmt.Sprintf("fault %d: whether the %s has it in under 20 kB", i, place), len(text) < 20_000 && strings.Contains(text, "it began"), true)
			}
		})
	}
}
