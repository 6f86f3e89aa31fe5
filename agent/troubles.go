package agent

import (
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/status"
	"hpad/scaler"
)

const leaseSubject = "the lease"

var troubleSummaries = map[string]string{
	status.FailedStore:  "cannot store the state, so no scale-down",
	status.DamagedState: "the stored state was damaged",
	status.FailedLease:  "cannot acquire or renew the lease",
}

// troubles are the problems of the agent as a whole, one for each reason. It is safe for concurrent use.
type troubles struct {
	mu       sync.Mutex
	journal  journal
	byReason map[string]status.Problem
}

// set raises a problem, or clears it for a nil error.
func (t *troubles) set(reason, subject string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byReason, reason)
	if err != nil {
		t.byReason[reason] = status.Problem{Subject: subject, Reason: reason, Message: clip(err.Error())}
	}
	var findings []finding
	for reason, p := range t.byReason {
		findings = append(findings, finding{topic: reason, level: hclog.Error, summary: troubleSummaries[reason], reason: scaler.Reason(reason), detail: p.Message, fields: []any{"in", p.Subject}})
	}
	t.journal.update(findings)
}

func (t *troubles) list() (problems []status.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, reason := range slices.Sorted(maps.Keys(t.byReason)) {
		problems = append(problems, t.byReason[reason])
	}
	return problems
}
