// Package compose scales a service of a Docker Compose project, through the engine alone.
//
// A new replica is a clone of a current one. Compose itself would apply the files as they are now,
// with this shell's variables, and recreate the running replicas if anything differs.
package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	backend "hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/driver/readiness"
	"hpad/internal/metric/headroom"
	"hpad/internal/policy/composefile"
	"hpad/internal/state"
	"hpad/scaler"
	"hpad/targets"
)

// Settings are the agent's, but for those that are marked.
type Settings struct {
	Guard       *headroom.Guard
	RolloutWait time.Duration
	// AllowSharedVolumes is the policy's.
	AllowSharedVolumes bool
	// MaySleep is set if the policy can take the service to zero.
	MaySleep bool
}

type target struct {
	Settings
	engine   *backend.Backend
	id       backend.ServiceID
	listener driver.Reporter
	// needed are the requests that the policy has a use for.
	needed []scaler.Resource

	// departures are stored, since the engine cannot tell a container that we stopped from one that crashed.
	departures []state.PendingRemoval
	// writes is set once this policy may have made a clone. An agent that only watches must remove none.
	writes bool

	// observed is what Observe last saw, for Maintain.
	observed *service
	// absence takes its place while a service that may sleep has no container.
	absence *absence
	// proven has the releases that have proved themselves, for as long as the service has a container of them.
	proven map[release]bool

	// starts and replacements back off, the first from scale-ups that failed and the second from replicas that keep exiting.
	starts, replacements backend.Retry[release]

	// standbyErr is why a service with no container was not given one, at standbyTried.
	standbyErr   error
	standbyTried time.Time
	blueprintErr error

	kept keptImage
	lost lostImage
	// comparisons are by the IDs of a lost image and of one that may stand in for it.
	comparisons map[[2]string]*comparison

	readiness readiness.Tracker
	deploys   deploys
	labels    labelCheck
	// told has the addresses that each proxy was last given.
	told map[proxyRun]string
	// hasProxies is read by the engine's watch too.
	hasProxies atomic.Bool
	// proxyErr is why Supervise could not tell one.
	proxyErr error
	// definition is the files as first read for definitionHash, so that later edits do not apply before `up`.
	definition     *composefile.Service
	definitionHash string
	// selfContained is the last release that the engine showed to need none of the files.
	selfContained release
}

// New returns the target for a service. It has notes on the requests that the metrics need, and on no others.
func New(engine *backend.Backend, settings Settings, id backend.ServiceID, metrics []scaler.Metric, past state.Progress, listener driver.Reporter) targets.Target {
	t := &target{Settings: settings, engine: engine, id: id, listener: listener, departures: past.Removals, writes: past.Intents != nil || !past.LastScale.IsZero()}
	t.comparisons = map[[2]string]*comparison{}
	for _, metric := range metrics {
		if metric.Target.Type == scaler.UtilizationTarget {
			t.needed = append(t.needed, scaler.Resource(metric.Name))
		}
	}
	return t
}

func (t *target) Observe(ctx context.Context) (targets.State, error) {
	t.observed, t.absence = nil, nil
	s, err := t.look(ctx)
	if errors.Is(err, targets.ErrNotFound) && t.MaySleep {
		return t.observeAbsence(ctx, err)
	}
	if err != nil {
		return targets.State{}, err
	}
	requests, notes := s.requests(t.needed)
	t.observed = s
	t.standbyErr = nil
	seen := targets.State{
		Count:    s.count(),
		Version:  s.version(),
		Replicas: s.replicas(requests),
		Bounds:   s.bounds(),
		Disabled: s.disabled(),
		Busy:     t.busy(s),
		Notes:    slices.Concat(notes, t.proxyNotes(), s.warnings(), s.stopping(), t.lastingMix(s), t.checkLabels(ctx), t.blueprintNotes(), t.imageNotes(s)),
	}
	if s.parked {
		if err := t.observeAsleep(ctx, s, &seen); err != nil {
			return targets.State{}, err
		}
	}
	seen.Deploy = t.deploys.find(ctx, s, seen.Busy != "")
	seen.Notes = append(seen.Notes, t.deploys.notes(s)...)
	// For a moment during a recreate, no container runs.
	if seen.Disabled != "" && seen.Busy != "" {
		seen.Disabled = seen.Busy
	}
	// Nobody stopped such a service, so the count that it had is still owed.
	if seen.Busy == "" && (s.hasCrashed() || s.hasFailedToStart()) {
		seen.Busy = "none of the service's containers has kept running, and " + cmp.Or(t.replacementWait(s), "hpad starts them again")
		seen.Disabled = seen.Busy
		seen.Notes = slices.Concat(seen.Notes, t.replicasDown(s), s.failedRelease())
	}
	if seen.Disabled == "" && seen.Busy == "" {
		seen.Notes = slices.Concat(seen.Notes, t.replicasDown(s), s.failedRelease())
		seen.Busy = s.unproven()
		seen.MayShrink = seen.Busy != ""
	}
	t.readiness.Stamp(seen.Replicas, time.Now())
	return seen, nil
}

func (t *target) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	s, err := t.lookWithActivity(ctx, request)
	if err != nil {
		return targets.Result{}, err
	}
	result, err := t.scale(ctx, s, request)
	if result.Changed {
		result.Detail = t.describeChange(ctx, s)
	}
	return result, err
}

func (t *target) scale(ctx context.Context, s *service, request targets.Request) (targets.Result, error) {
	if s.version() != request.Version {
		return targets.Result{}, fmt.Errorf("service %s: %w", t.id, targets.ErrConflict)
	}
	if disabled := s.disabled(); disabled != "" {
		return targets.Result{}, fmt.Errorf("service %s is left alone: %s", t.id, disabled)
	}
	// On Podman, only this look shows that another service is being stopped.
	p, err := t.lookAtProject(ctx)
	if err != nil {
		return targets.Result{}, err
	}
	if busy := t.busy(s); busy != "" {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, busy)
	}

	t.writes = true
	// Maintain does not run during a pause, and a leftover may hold the port or the container that this scale needs.
	t.finishLeftovers(ctx, s, p)
	if request.Count < s.count() {
		if comingUp := p.comingUp(); comingUp != "" {
			return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, comingUp)
		}
		err := t.shrink(ctx, s, request.Count)
		return targets.Result{Changed: err == nil, Count: request.Count}, err
	}
	if wait := cmp.Or(p.replacing(), s.unproven(), t.starts.Wait(releaseOf(s.template))); wait != "" {
		return targets.Result{}, fmt.Errorf("%w: %s", targets.ErrBusy, wait)
	}
	result := targets.Result{Count: s.count()}
	var fit int
	if fit, result.Shortage = t.admit(ctx, s, request.Count-s.count()); fit > 0 {
		var added int
		added, err = t.grow(ctx, s, fit)
		result.Changed = added > 0
		result.Count = s.count() + added
	}
	if result.Shortage != nil {
		err = cmp.Or(err, headroom.ErrNoRoom)
	}
	return result, err
}
