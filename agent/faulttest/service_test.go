package faulttest

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/scaler"
	"hpad/sources"
	"hpad/targets"
)

// service is a workload, and what really happened to it.
type service struct {
	name           string
	count, version int
	// wanted is the count that its load calls for.
	wanted            int
	busyUntil, edited time.Time
	order             *order
	changes           []change
	policies          policySet

	// The replica at failedIndex is down until failedUntil. As on Nomad, a scale-down takes the highest indexes all the same.
	failedIndex int
	failedUntil time.Time
	// Until badReleaseUntil, the backend accepts a scale, and rolls a failed release out with it.
	badReleaseUntil time.Time
	// The metric fails until outageUntil. After that it reads as no load for a while, as a rate does.
	outageUntil time.Time
}

// hasFailed reports whether one of the first count replicas is down.
func (s *service) hasFailed(count int) bool {
	return s.failedIndex < count && time.Now().Before(s.failedUntil)
}

// state is what a driver that keeps its contract reports.
func (s *service) state() targets.State {
	seen := targets.State{Count: s.count, Version: strconv.Itoa(s.version)}
	switch now := time.Now(); {
	case now.Before(s.badReleaseUntil):
		seen.Busy = "the release has failed"
	case now.Before(s.busyUntil):
		seen.Busy = "a deployment is open"
	}
	for i := range s.count {
		seen.Replicas = append(seen.Replicas, scaler.Replica{ID: strconv.Itoa(i), State: scaler.Running, Ready: true})
	}
	if s.hasFailed(s.count) {
		seen.Replicas[s.failedIndex].Ready = false
		seen.Unsafe = &targets.Unsafe{Min: s.failedIndex + 1, Max: s.count - 1, Why: "a healthy replica would go"}
	}
	return seen
}

// read returns the count that the metric asks for.
func (s *service) read() (int, error) {
	const readsLow = 25 * time.Second
	switch since := time.Since(s.outageUntil); {
	case since < 0:
		return 0, errors.New("the metrics server is down")
	case since < readsLow:
		return 1, nil
	}
	return s.wanted, nil
}

// order is the operator's last pause or resume.
type order struct {
	action
	answered, certain bool
}

// change is a write of an agent's that landed.
type change struct {
	replicas        int
	decided, landed time.Time
	// unstoredIn is set if the store was failing then, to when that agent had loaded it. A scale-up goes ahead all the same.
	unstoredIn time.Time
}

// sight is what one sync was told.
type sight struct {
	at    time.Time
	count int
	// wanted is 0 if the metric failed.
	wanted int
}

func (*process) Resolve(_ context.Context, hpa manifest.HPA) (state.Target, error) {
	return state.Target{Kind: "Fake", Name: hpa.Spec.ScaleTargetRef.Name}, nil
}

func (*process) BackendOf(state.Target) string { return "fake" }

func (p *process) Open(_ context.Context, request driver.OpenRequest) (driver.Workload, error) {
	d := &fakeDriver{process: p, service: p.services[request.Target.Name]}
	return driver.Workload{Target: d, Sources: []sources.Source{d}}, nil
}

// fakeDriver is one process's target and source for one service.
type fakeDriver struct {
	*process
	service *service
	// first and last are this driver's own sights. Another policy of the service may have had others.
	first, last *sight
	// scales are those that it knows to have landed.
	scales []scaler.Write
}

func (d *fakeDriver) Observe(ctx context.Context) (targets.State, error) {
	var seen targets.State
	asked, s := time.Now(), d.service
	if err := d.send(ctx, observing, func(bool) error { seen = s.state(); return nil }); err != nil {
		return targets.State{}, err
	}
	d.locked(func() {
		d.last = &sight{at: asked, count: seen.Count}
		d.first = cmp.Or(d.first, d.last)
		d.sights[s.name] = append(d.sights[s.name], d.last)
	})
	return seen, nil
}

func (d *fakeDriver) Read(ctx context.Context, _ sources.Request) (scaler.Reading, error) {
	var wanted int
	if err := d.send(ctx, reading, func(bool) (err error) { wanted, err = d.service.read(); return err }); err != nil {
		return scaler.Reading{}, err
	}
	d.locked(func() { d.last.wanted = wanted })
	return scaler.Reading{Value: new(scaler.Milli(wanted * 1000))}, nil
}

func (d *fakeDriver) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	var made change
	s := d.service
	d.locked(func() {
		if made.decided = d.last.at; d.cannotSave() {
			made.unstoredIn = d.loaded
		}
		if !d.isDead() {
			d.tell("machine %d asks for %s to go from %d to %d: %s", d.machine, s.name, d.last.count, request.Count, request.Reason)
			d.checkWrite(request, made)
		}
	})
	if err := d.send(ctx, scaling, func(half bool) error {
		to := request.Count
		if request.Version != strconv.Itoa(s.version) {
			return targets.ErrConflict
		} else if half {
			to = (to + s.count) / 2
		}
		d.tell("%s goes from %d to %d", s.name, s.count, to)
		if made.replicas, made.landed = to-s.count, time.Now(); !isPin(request.Count) {
			s.changes = append(s.changes, made)
		}
		s.count, s.version = to, s.version+1
		return nil
	}); err != nil {
		return targets.Result{}, err
	}
	d.scales = append(d.scales, scaler.Write{From: d.last.count, To: request.Count, Time: d.last.at})
	return targets.Result{Changed: true, Count: request.Count}, nil
}
