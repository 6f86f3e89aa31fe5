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

var problemSummaries = map[string]string{
	status.FailedStore:  "cannot store the state, so no scale-down",
	status.DamagedState: "the stored state was damaged",
	status.FailedLease:  "cannot acquire or renew the lease",
}

// agentProblems are the problems of the agent as a whole, one for each reason. It is safe for concurrent use.
type agentProblems struct {
	mu       sync.Mutex
	changes  changeLogger
	byReason map[string]status.Problem
}

// set raises a problem, or clears it for a nil error.
func (p *agentProblems) set(reason, subject string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byReason, reason)
	if err != nil {
		p.byReason[reason] = status.Problem{Subject: subject, Reason: reason, Message: clip(err.Error())}
	}
	var findings []finding
	for reason, problem := range p.byReason {
		findings = append(findings, finding{topic: reason, level: hclog.Error, summary: problemSummaries[reason], reason: scaler.Reason(reason), detail: problem.Message, fields: []any{"in", problem.Subject}})
	}
	p.changes.update(findings)
}

func (p *agentProblems) list() (problems []status.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reason := range slices.Sorted(maps.Keys(p.byReason)) {
		problems = append(problems, p.byReason[reason])
	}
	return problems
}
