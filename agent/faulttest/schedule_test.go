package faulttest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// Every fault and action falls in the storm. The calm outlasts a write that hangs, and the steps after it.
	storm = 8 * time.Minute
	calm  = 21 * time.Minute

	syncPeriod               = 15 * time.Second
	reconcilePeriod          = 5 * time.Second
	minReplicas, maxReplicas = 2, 20
	// Both pinned counts are out of bounds, which tells a pause's write from any other.
	lowPin, highPin = 1, 25
)

var serviceNames = []string{"web", "queue"}

// schedule is all that a seed decides.
type schedule struct {
	// machines is 2 for agents that take turns, and 1 for an agent with a file.
	machines int
	// lockLife is how long the backend keeps a lease that is not renewed.
	lockLife       time.Duration
	window, period time.Duration
	up, down       int
	// burst is the block in the policies' scale_up, if they have one.
	burst   string
	faults  []fault
	actions []action
}

func (s schedule) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d machines, a lock life of %s, a window of %s, %d up and %d down in %s %s", s.machines, s.lockLife, s.window, s.up, s.down, s.period, s.burst)
	for _, f := range s.faults {
		fmt.Fprintf(&text, "\n%s to %s: on machine %d, %s %s (%s)", f.from, f.to, f.machine, f.call, f.mishap, f.delay)
	}
	return text.String()
}

// call is a kind of request that an agent makes.
type call string

const (
	observing call = "observe"
	reading   call = "read"
	scaling   call = "scale"
	loading   call = "load"
	saving    call = "save"
	leasing   call = "lease"
	anyCall   call = "any call"
)

// mishap is what becomes of a call.
type mishap string

const (
	refused   mishap = "is refused"
	denied    mishap = "is denied, since the token is revoked"
	hangs     mishap = "hangs"
	replyLost mishap = "loses its reply"
	// landsLate is a request that outlives its sender's patience.
	landsLate   mishap = "lands late"
	crashBefore mishap = "crashes the agent before it is sent"
	crashDuring mishap = "crashes the agent, and then lands"
	crashAfter  mishap = "crashes the agent before the reply"
	// halfDone is a write that gets part of the way, and whose reply is lost.
	halfDone mishap = "is half done"
)

// fault is a time in which one machine's calls go wrong.
type fault struct {
	machine  int
	call     call
	mishap   mishap
	from, to time.Duration
	// delay is that of a late request, or of the restart after a crash.
	delay time.Duration
}

type verb string

const (
	setLoad verb = "load"
	edit    verb = "edit by hand"
	deploy  verb = "deploy"
	kill    verb = "kill"
	stop    verb = "stop"
	setTime verb = "set the clock"
	pause   verb = "pause"
	resume  verb = "resume"

	failReplica verb = "a replica fails"
	failRelease verb = "a release fails"
	reconcile   verb = "a reconciler puts its count back"
	outage      verb = "the metric is out, and then reads low"
	// setPolicies changes which of a service's policies there are: a rename, a takeover, or none for a while.
	setPolicies verb = "set the policies"
)

// action is something that the world does at one moment. Each verb uses the fields that it needs.
type action struct {
	at       time.Duration
	verb     verb
	service  string
	machine  int
	count    int
	length   time.Duration
	policies policySet
}

type dice struct{ *rand.Rand }

func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit))).Truncate(time.Millisecond)
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func drawSchedule(seed uint64) schedule {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	s := schedule{
		machines: oneOf(d, 1, 2), lockLife: oneOf(d, 10*time.Second, 25*time.Second),
		window: oneOf(d, 0, 30*time.Second, 90*time.Second), period: oneOf(d, 30*time.Second, 60*time.Second, 120*time.Second),
		up: 3 + d.IntN(3), down: 3 + d.IntN(3),
	}
	for range 3 + d.IntN(10) {
		s.faults = append(s.faults, drawFault(d, s.machines))
	}
	for range 8 + d.IntN(16) {
		s.actions = append(s.actions, drawAction(d, s.machines))
	}
	for range d.IntN(8) {
		s.actions = append(s.actions, drawBadDay(d))
	}
	if d.IntN(4) == 0 {
		s.faults = append(s.faults, drawLostRights(d, s.machines))
	}
	slices.SortStableFunc(s.actions, func(a, b action) int { return cmp.Compare(a.at, b.at) })
	if d.IntN(5) == 0 {
		s.burst = oneOf(d, "burst {}", "burst { saturation = 1.5 }")
	}
	return s
}

func drawFault(d dice, machines int) fault {
	f := fault{
		machine: d.IntN(machines), call: oneOf(d, observing, reading, scaling, scaling, scaling, loading, saving, saving, leasing, anyCall),
		mishap: oneOf(d, refused, hangs, replyLost, landsLate, crashBefore, crashDuring, crashAfter, halfDone),
		from:   d.upTo(storm), delay: d.upTo(oneOf(d, time.Second, 40*time.Second)),
	}
	f.to = min(f.from+d.upTo(2*time.Minute), storm)
	return f
}

func drawAction(d dice, machines int) action {
	a := action{at: d.upTo(storm), verb: setLoad, service: oneOf(d, serviceNames...), machine: d.IntN(machines)}
	if d.IntN(2) == 0 {
		a.verb = oneOf(d, edit, deploy, deploy, kill, kill, stop, setTime, pause, resume)
	}
	a.count, a.length = oneOf(d, 1, 30, 1+d.IntN(30)), d.upTo(oneOf(d, time.Second, time.Minute))
	switch a.verb {
	case setTime:
		a.length = oneOf(d, 5*time.Second, 100*time.Second, 24*time.Hour)
		a.length = oneOf(d, -a.length, a.length)
	case pause:
		a.count = oneOf(d, 0, lowPin, highPin)
	}
	return a
}

// drawLostRights has every call of one machine refused, for long enough that another must take over.
func drawLostRights(d dice, machines int) fault {
	from := d.upTo(storm)
	return fault{machine: d.IntN(machines), call: anyCall, mishap: denied, from: from, to: min(from+time.Minute+d.upTo(4*time.Minute), storm)}
}

// drawBadDay draws what goes wrong around the agent, and not in its calls.
func drawBadDay(d dice) action {
	return action{
		at: d.upTo(storm), verb: oneOf(d, failReplica, failRelease, reconcile, outage, setPolicies, setPolicies), service: oneOf(d, serviceNames...),
		count: 1 + d.IntN(maxReplicas), length: d.upTo(4 * time.Minute),
		policies: oneOf(d, policySet{}, policySet{inFile}, policySet{renamed}, policySet{embedded}, policySet{inFile, embedded}),
	}
}

// policy returns the text of one of a service's policies. They differ only in their names.
func (s schedule) policy(service string, kind policyKind) string {
	return fmt.Sprintf(`hpa %[9]q {
  target "Fake" { name = %[1]q }
  min_replicas = %d
  max_replicas = %d
  metric "External" "waiting" { average_value = 1 }
  behavior {
    scale_up {
      tolerance = 0
      %[8]s
      policy "Pods" {
        value          = %[4]d
        period_seconds = %.0[7]f
      }
    }
    scale_down {
      tolerance                    = 0
      stabilization_window_seconds = %.0[6]f
      policy "Pods" {
        value          = %[5]d
        period_seconds = %.0[7]f
      }
    }
  }
}
`, service, minReplicas, maxReplicas, s.up, s.down, s.window.Seconds(), s.period.Seconds(), s.burst, service+"-"+string(kind))
}
