package api

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"hpad/internal/state"
	"hpad/internal/status"
)

// This file limits a member to its namespaces. What counts is where a policy's target is, and not what the policy is called:
// a Compose project may have the name of a Nomad namespace, and a policy in "default" may scale a job elsewhere.

// forMembers marks a route that is open to members, because it shows and changes only what their rights cover.
type forMembers func(http.ResponseWriter, *http.Request)

func (f forMembers) ServeHTTP(w http.ResponseWriter, r *http.Request) { f(w, r) }

// refuseMembers guards every route that lacks that mark.
func refuseMembers(next http.Handler) http.Handler {
	if _, isOpen := next.(forMembers); isOpen {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if callerOf(r).role == member {
			http.Error(w, "this covers all namespaces, so it needs the agent's own token or its read-only one", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// check returns why the caller may not read the targets of a scope, or change them.
// It passes for all but members, since authorize has judged the others.
func (c caller) check(scope status.Scope, change bool) error {
	var err error
	switch {
	case c.role != member:
	case scope.Kind != c.kind:
		err = fmt.Errorf("has rights only over targets of the kind %s", c.kind)
	case change:
		err = c.credential.CheckScale(scope.Namespace)
	default:
		err = c.credential.CheckRead(scope.Namespace)
	}
	if err != nil {
		return fmt.Errorf("%s %w", c.token, err)
	}
	return nil
}

func (c caller) mayRead(scope status.Scope) bool   { return c.check(scope, false) == nil }
func (c caller) mayChange(scope status.Scope) bool { return c.check(scope, true) == nil }

// snapshots returns the policies that the caller may read.
func (s Server) snapshots(r *http.Request) []*status.Snapshot {
	c := callerOf(r)
	return slices.DeleteFunc(s.Agent.Snapshots(), func(snapshot *status.Snapshot) bool { return !c.mayRead(snapshot.Scope()) })
}

// affectsEveryone has the reasons of the agent's own problems that keep any namespace from scaling, or leave gaps in its history.
var affectsEveryone = []string{status.FailedStore, status.DamagedState, status.FailedLease, status.FailedDiscovery, status.FailedHistory}

// visibleProblems returns the problems that the caller may read. A member learns of one that affects everyone,
// but not its message, which may name the policies of others.
func (s Server) visibleProblems(r *http.Request) (visible []status.Problem) {
	c := callerOf(r)
	told := map[string]bool{}
	for _, problem := range s.Agent.Problems() {
		switch {
		case c.mayRead(problem.Scope):
			visible = append(visible, problem)
		case problem.Namespace == "" && slices.Contains(affectsEveryone, problem.Reason) && !told[problem.Reason]:
			told[problem.Reason] = true
			visible = append(visible, status.Problem{Subject: "the agent", Reason: problem.Reason, Message: "the details need the agent's own token: ask whoever runs it"})
		}
	}
	return visible
}

// holdFor limits a deploy's scope to what the caller may change. It fails if that is none of what was asked for.
func (s Server) holdFor(r *http.Request, scope status.Scope) (status.Hold, error) {
	c := callerOf(r)
	if c.role != member {
		return status.Hold{Scope: scope}, nil
	}
	hold := status.Hold{Scope: scope, Holder: c.credential.ID, Allows: func(target state.Target) bool {
		return c.mayChange(status.Scope{Kind: target.Kind, Namespace: target.Namespace})
	}}
	scope.Kind = cmp.Or(scope.Kind, c.kind)
	if scope.Kind != c.kind || scope.Namespace != "" {
		return hold, c.check(scope, true)
	}
	readable := s.snapshots(r)
	mayChangeOne := slices.ContainsFunc(readable, func(snapshot *status.Snapshot) bool { return c.mayChange(snapshot.Scope()) })
	if len(readable) > 0 && !mayChangeOne {
		return hold, c.check(readable[0].Scope(), true)
	}
	return hold, nil
}

// holdID keeps each member's holds apart, so that none can end or replace another's.
func holdID(r *http.Request) string { return callerOf(r).credential.ID + "/" + r.PathValue("id") }
