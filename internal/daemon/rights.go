package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
)

const (
	// rightsPeriod is how soon a new namespace, or a right that was granted, is noticed. During the start that is sooner.
	rightsPeriod        = 15 * time.Second
	rightsPeriodAtStart = time.Second
	rightsTimeout       = 10 * time.Second
)

// accessControlled returns the backend with tokens of its own that the agent was told of, or nil if there is none.
func (d Daemon) accessControlled() driver.AccessControlled {
	for _, backend := range driver.All[driver.AccessControlled](d.Drivers) {
		_, hasStore := backend.(driver.StoreProvider)
		isSearched := slices.ContainsFunc(d.discoverers(), func(discoverer driver.Discoverer) bool {
			searched, ok := discoverer.(driver.Driver)
			return ok && searched.Name() == backend.Name()
		})
		if backend.IsNamed() || isSearched || (hasStore && d.Settings.HA) || len(namespacesOf(d.Policies.HPAs, backend.Kind())) > 0 {
			return backend
		}
	}
	return nil
}

func namespacesOf(policies []manifest.HPA, kind string) map[string]bool {
	namespaces := map[string]bool{}
	for _, hpa := range policies {
		if hpa.Spec.ScaleTargetRef.Kind == kind {
			namespaces[hpa.Metadata.Namespace] = true
		}
	}
	return namespaces
}

// runningAgent is what the rightsChecker needs of the agent.
type runningAgent interface {
	Snapshots() []*status.Snapshot
	Leading() bool
	Ready() error
}

// rightsChecker names each right that the agent lacks in a backend, before some scale fails for it.
// It asks the backend at the start, when the namespaces in use change, and for as long as a needed right is missing.
type rightsChecker struct {
	backend driver.AccessControlled
	// atStart are the policies in the files.
	atStart  []manifest.HPA
	log      hclog.Logger
	problems atomic.Pointer[[]status.Problem]

	// Only run uses the remaining fields.
	checked []string
	missing []driver.MissingRight
	// isSettled is set if the last check succeeded, and found every needed right.
	isSettled, isFailing bool
}

// Problems returns one for each needed right that is missing.
func (c *rightsChecker) Problems() []status.Problem {
	if problems := c.problems.Load(); problems != nil {
		return *problems
	}
	return nil
}

func (c *rightsChecker) run(ctx context.Context, agent runningAgent) {
	for {
		isReady := agent.Ready() == nil
		namespaces := c.namespacesInUse(agent, isReady)
		if !c.isSettled || !slices.Equal(namespaces, c.checked) {
			c.check(ctx, namespaces)
		}
		wait := rightsPeriodAtStart
		if isReady {
			wait = rightsPeriod
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

func (c *rightsChecker) namespacesInUse(agent runningAgent, isReady bool) []string {
	namespaces := map[string]bool{}
	// A standby runs no policy, and yet it will need the rights.
	if !isReady || !agent.Leading() {
		namespaces = namespacesOf(c.atStart, c.backend.Kind())
	}
	for _, snapshot := range agent.Snapshots() {
		if scope := snapshot.Scope(); scope.Kind == c.backend.Kind() {
			namespaces[scope.Namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(namespaces))
}

func (c *rightsChecker) check(ctx context.Context, namespaces []string) {
	timed, cancel := context.WithTimeout(ctx, rightsTimeout)
	defer cancel()
	missing, err := c.backend.MissingRights(timed, namespaces)
	// Whatever keeps the check from working is the syncs' to warn of.
	if err != nil && !c.isFailing && ctx.Err() == nil {
		c.log.Info("cannot check the agent's rights", "backend", c.backend.Title(), "detail", text.Line(text.ClipError(err).Error()))
	}
	c.isFailing = err != nil
	c.isSettled = false
	if err != nil {
		return
	}
	c.logChanges(missing)
	c.checked = namespaces
	c.missing = missing

	var problems []status.Problem
	for _, right := range missing {
		if !right.Optional {
			message := fmt.Sprintf("the agent's token lacks %s in namespace %q, so %s; add to its ACL policy: %s", right.Right, right.Namespace, right.Effect, right.Fix)
			problems = append(problems, driver.NamespaceOf(c.backend.Kind(), right.Namespace).Problem(c.backend.Title(), status.MissingRight, message))
		}
	}
	c.problems.Store(&problems)
	c.isSettled = len(problems) == 0
}

func (c *rightsChecker) logChanges(missing []driver.MissingRight) {
	const summary = "the agent lacks a right"
	for _, right := range missing {
		fields := []any{"namespace", text.Line(right.Namespace), "right", right.Right, "effect", right.Effect, "add", text.Line(right.Fix)}
		switch {
		case includes(c.missing, right):
		case right.Optional:
			c.log.Info("the agent could use one more right", fields...)
		default:
			c.log.With("reason", status.MissingRight).Warn(summary, fields...)
		}
	}
	for _, right := range c.missing {
		if !right.Optional && !includes(missing, right) {
			c.log.Info("cleared", "reason", status.MissingRight, "was", summary, "namespace", text.Line(right.Namespace), "right", right.Right)
		}
	}
}

func includes(rights []driver.MissingRight, right driver.MissingRight) bool {
	return slices.ContainsFunc(rights, func(other driver.MissingRight) bool {
		return other.Namespace == right.Namespace && other.Right == right.Right
	})
}
