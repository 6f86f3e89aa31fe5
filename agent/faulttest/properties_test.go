package faulttest

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"hpad/targets"
)

// property is a way for an agent to be wrong. Each is judged by what really happened, never by the agent's own records.
type property string

const (
	outOfBounds   property = "it leaves the bounds"
	tooFast       property = "it exceeds a rate limit"
	shrinksBlind  property = "it scales down on a failed metric"
	shrinksEarly  property = "it scales down before a full window"
	ignoresOrder  property = "it ignores a pause or a resume"
	writesUnowned property = "it writes while another agent leads"
	costsHealthy  property = "it stops a healthy replica and keeps a failed one"
	spreadsBad    property = "it scales a failed release"
	fights        property = "it fights a reconciler"
	twoLeaders    property = "it says that it leads while another agent does"
	stalled       property = "it stalls"
)

// slack is how far a sync's own time, which is when it was due, can be from when it observed.
const slack = 100 * time.Millisecond

type violation struct {
	property property
	detail   string
}

// tally counts what the runs have been through, and the checks that were made.
type tally map[string]int

func (w *world) violate(p property, format string, args ...any) {
	w.tell("WRONG: %s: %s", p, fmt.Sprintf(format, args...))
	w.broken = append(w.broken, violation{p, fmt.Sprintf(format, args...)})
}

func isPin(count int) bool { return count == lowPin || count == highPin }

// checkWrite judges a write as it is sent.
func (d *fakeDriver) checkWrite(request targets.Request, made change) {
	s, from, to := d.service, d.last.count, request.Count
	d.tally["writes"]++
	if d.machines > 1 && d.lock.isAnothers(d.process) {
		d.violate(writesUnowned, "machine %d has the lease", d.lock.holder.machine)
	}
	if o := s.order; o != nil && o.certain && (o.verb == pause && to != o.count || o.verb == resume && isPin(to)) {
		d.violate(ignoresOrder, "%d after %s with count %d", to, o.verb, o.count)
	}
	if request.Version == strconv.Itoa(s.version) {
		d.checkHarm(to)
	}
	d.checkBackOff(to)
	switch {
	case s.order != nil && isPin(to):
	case to < minReplicas || to > maxReplicas:
		d.violate(outOfBounds, "%d", to)
	case from < minReplicas || from > maxReplicas: // as in Kubernetes, the way back into bounds is not held up
	case request.Version != strconv.Itoa(s.version): // it cannot land
	case to > from && d.burst != "": // no rate limit applies
		d.tally["scale-ups that may burst"]++
	case to > from:
		d.checkRate(to-from, d.up, made)
	default:
		d.checkRate(to-from, d.down, made)
		d.checkScaleDown(to)
	}
}

// checkHarm is for a write that can land.
func (d *fakeDriver) checkHarm(to int) {
	s := d.service
	if to < s.count && s.hasFailed(to) {
		d.violate(costsHealthy, "%s goes to %d, and replica %d is down", s.name, to, s.failedIndex)
	}
	if time.Now().Before(s.badReleaseUntil) {
		d.violate(spreadsBad, "%s goes to %d", s.name, to)
	}
}

// checkBackOff allows no third scale from one count within a minute, unless an operator has just asked for it.
func (d *fakeDriver) checkBackOff(to int) {
	if len(d.scales) < 2 || isPin(to) {
		return
	}
	first, second := d.scales[len(d.scales)-2], d.scales[len(d.scales)-1]
	if first.From != d.last.count || second.From != d.last.count {
		return
	}
	d.tally["writes against a reconciler"]++
	if d.last.at.Sub(first.Time) < time.Minute-slack {
		d.violate(fights, "%s leaves %d for the third time in %s", d.service.name, d.last.count, d.last.at.Sub(first.Time))
	}
}

func (d *fakeDriver) checkRate(step, limit int, made change) {
	since := made.decided.Add(-d.period)
	// Nothing tells an edit from a write whose reply was lost, or time that no policy watched from a clock that was set meanwhile.
	if d.service.edited.After(since.Add(-slack)) || !d.firstJump.IsZero() && d.first.at.After(d.firstJump) && d.first.at.After(since.Add(-slack)) {
		return
	}
	d.tally["writes checked against a limit"]++
	moved := step
	for _, c := range d.service.changes {
		sameWay, forgotten := c.replicas*step > 0, !c.unstoredIn.IsZero() && !c.unstoredIn.Equal(d.loaded)
		// A write took place between its decision and its landing. The agent gets the benefit of that doubt.
		if sameWay && !forgotten && c.decided.After(since.Add(slack)) || !sameWay && c.landed.After(since.Add(-slack)) {
			moved += c.replicas
		}
	}
	if moved*step > 0 && max(moved, -moved) > limit {
		d.violate(tooFast, "%s moves by %d in %s, and the limit is %d", d.service.name, moved, d.period, limit)
	}
}

func (d *fakeDriver) checkScaleDown(to int) {
	last := d.last
	if last.wanted == 0 {
		d.violate(shrinksBlind, "%s goes to %d", d.service.name, to)
	}
	readings := slices.DeleteFunc(slices.Clone(d.sights[d.service.name]), func(s *sight) bool {
		return s.at.Before(d.loaded) || s.wanted == 0 || s.count < minReplicas || s.count > maxReplicas
	})
	// A reading stands for one sync period at most, so the time without any does not count.
	var watched time.Duration
	next := last
	for i, s := range slices.Backward(readings) {
		watched += min(next.at.Sub(s.at), syncPeriod)
		next = s
		// A leader's first reading also holds the count that it found.
		holds := s.wanted
		if i == 0 {
			holds = max(s.wanted, s.count)
		}
		if watched < d.window-slack && holds > to {
			d.violate(shrinksEarly, "%s goes to %d, and only %s of readings follow a sync that holds %d", d.service.name, to, watched, holds)
		}
	}
}

func (w *world) checkLeaders() {
	for _, p := range w.processes {
		if w.machines > 1 && !p.isDead() && p.agent.Leading() && w.lock.isAnothers(p) {
			w.violate(twoLeaders, "machine %d", p.machine)
		}
	}
}

func (w *world) checkHealth() {
	for _, p := range w.processes {
		if err := p.agent.Healthy(); err != nil && !p.isDead() {
			w.violate(stalled, "machine %d: %v", p.machine, err)
		}
	}
}

// checkSettled is for the end of the calm.
func (w *world) checkSettled() {
	w.checkHealth()
	leaders := 0
	for _, p := range w.processes {
		if p.agent.Leading() {
			leaders++
		}
		if problems := p.agent.Problems(); len(problems) > 0 {
			w.violate(stalled, "machine %d still has the problems %v", p.machine, problems)
		}
	}
	if leaders != 1 {
		w.violate(stalled, "%d agents lead", leaders)
	}
	for _, s := range w.services {
		if want := min(max(s.wanted, minReplicas), maxReplicas); s.count != want {
			w.violate(stalled, "%s is left at %d, and needs %d", s.name, s.count, want)
		}
	}
}
