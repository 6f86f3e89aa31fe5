package faulttest

import (
	"context"
	"strconv"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/workload"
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

func (*process) Resolve(_ context.Context, hpa manifest.HPA) (workload.ID, error) {
	return workload.ID{Kind: "Fake", Name: hpa.Spec.ScaleTargetRef.Name}, nil
}

func (p *process) Open(_ context.Context, id workload.ID, _ manifest.HPA, _ state.Progress, _ workload.Listener) (workload.Workload, error) {
	d := driver{p, p.services[id.Name]}
	return workload.Workload{Target: d, Sources: []sources.Source{d}}, nil
}

// driver is one process's target and source for one service.
type driver struct {
	*process
	service *service
}

func (d driver) Observe(ctx context.Context) (targets.State, error) {
	var seen targets.State
	asked, s := time.Now(), d.service
	if err := d.send(ctx, observing, func(bool) error {
		if seen = (targets.State{Count: s.count, Version: strconv.Itoa(s.version)}); time.Now().Before(s.busyUntil) {
			seen.Busy = "a deployment is open"
		}
		return nil
	}); err != nil {
		return targets.State{}, err
	}
	for i := range seen.Count {
		seen.Replicas = append(seen.Replicas, scaler.Replica{ID: strconv.Itoa(i), State: scaler.Running, Ready: true})
	}
	d.locked(func() { d.sights[s.name] = append(d.sights[s.name], sight{at: asked, count: seen.Count}) })
	return seen, nil
}

func (d driver) Read(ctx context.Context, _ sources.Request) (scaler.Reading, error) {
	var wanted int
	if err := d.send(ctx, reading, func(bool) error { wanted = d.service.wanted; return nil }); err != nil {
		return scaler.Reading{}, err
	}
	d.locked(func() { d.lastSight().wanted = wanted })
	return scaler.Reading{Value: new(scaler.Milli(wanted * 1000))}, nil
}

func (d driver) lastSight() *sight {
	sights := d.sights[d.service.name]
	return &sights[len(sights)-1]
}

func (d driver) Scale(ctx context.Context, request targets.Request) (targets.Result, error) {
	var made change
	s := d.service
	d.locked(func() {
		if made.decided = d.lastSight().at; d.cannotSave() {
			made.unstoredIn = d.loaded
		}
		if !d.isDead() {
			d.tell("machine %d asks for %s to go from %d to %d: %s", d.machine, s.name, d.lastSight().count, request.Count, request.Reason)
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
	return targets.Result{Changed: true, Count: request.Count}, nil
}
