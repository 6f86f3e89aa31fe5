package faulttest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/agent"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

// world is the backends, the machines and the operator of one run.
type world struct {
	schedule
	flaw    func(*agent.Setup)
	began   time.Time
	life    context.Context
	running sync.WaitGroup

	mu        sync.Mutex
	services  map[string]*service
	records   map[manifest.Key]variable
	lock      lock
	processes []*process
	// policiesChanged is closed and replaced at each change.
	policiesChanged chan struct{}
	// offset is how far the clock has been set, and firstJump when it first was.
	offset    atomic.Int64
	firstJump time.Time
	tally     tally
	story     []string
	broken    []violation
}

// process is one life of an agent.
type process struct {
	*world
	machine int
	agent   *agent.Agent
	cancel  context.CancelFunc
	// dead is closed by a crash. The goroutines then wind down, but nothing that they do arrives anywhere.
	dead chan struct{}
	// downtime is that before the next process on this machine.
	downtime time.Duration

	// loaded is when the process last read the records, and indexes is how it last saw them.
	loaded  time.Time
	indexes map[manifest.Key]int
	// saveBegan is zero unless a save is under way.
	saveBegan, saveFailed time.Time
	sights                map[string][]*sight
}

// live goes through the storm and the calm, and checks how they leave things.
func live(life context.Context, s schedule, flaw func(*agent.Setup)) *world {
	life, end := context.WithCancel(life)
	w := &world{
		schedule: s, flaw: flaw, began: time.Now(), life: life,
		services: map[string]*service{}, records: map[manifest.Key]variable{}, processes: make([]*process, s.machines), tally: tally{},
		policiesChanged: make(chan struct{}),
	}
	for i, name := range serviceNames {
		w.services[name] = &service{name: name, count: 10, wanted: []int{30, 1}[i], policies: policySet{inFile}}
	}
	for machine := range s.machines {
		w.running.Go(func() { w.supervise(machine) })
		time.Sleep(time.Millisecond)
	}
	for _, a := range s.actions {
		time.Sleep(a.at - time.Since(w.began))
		w.locked(func() { w.act(a) })
	}
	// By then a leader has been found, and a policy may have been away for longer than its record is kept.
	time.Sleep(storm + 6*time.Minute - time.Since(w.began))
	for _, name := range serviceNames {
		w.locked(func() { w.act(action{verb: setPolicies, service: name, policies: policySet{inFile}}) })
	}
	time.Sleep(time.Minute)
	for _, name := range serviceNames {
		w.locked(func() { w.act(action{verb: resume, service: name}) })
	}
	time.Sleep(storm + calm - time.Since(w.began))
	w.locked(w.checkSettled)
	end()
	w.running.Wait()
	return w
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%10s  ", time.Since(w.began))+fmt.Sprintf(format, args...))
}

// supervise starts a machine's agent again whenever it ends.
func (w *world) supervise(machine int) {
	for w.life.Err() == nil {
		ctx, cancel := context.WithCancel(w.life)
		p := &process{world: w, machine: machine, cancel: cancel, dead: make(chan struct{}), sights: map[string][]*sight{}}
		p.agent = agent.New(p.setup())
		w.locked(func() { w.processes[machine] = p })
		err := p.agent.Run(ctx)
		cancel()
		var downtime time.Duration
		w.locked(func() {
			if downtime = p.downtime; err != nil {
				w.violate(stalled, "the agent gave up: %v", err)
			}
		})
		time.Sleep(time.Second + downtime)
	}
}

func (p *process) setup() agent.Setup {
	setup := agent.Setup{
		Files: p.newFeed(inFile, renamed), Feeds: []driver.Feed{p.newFeed(embedded)},
		Drivers: p, Store: p, Log: hclog.NewNullLogger(), SyncPeriod: syncPeriod,
		WallClock: func() time.Time { return time.Now().Add(time.Duration(p.offset.Load())) },
	}
	if p.machines > 1 {
		setup.Lease, setup.SaveDelay = p, 30*time.Second
	}
	if p.flaw != nil {
		p.flaw(&setup)
	}
	return setup
}

func (p *process) isDead() bool {
	select {
	case <-p.dead:
		return true
	default:
		return false
	}
}

func (p *process) crash(downtime time.Duration) {
	if !p.isDead() {
		p.tell("machine %d crashes", p.machine)
		p.tally["crashes"]++
		p.downtime = downtime
		close(p.dead)
		p.cancel()
	}
}

func (w *world) act(a action) {
	w.tell("%s: %s, machine %d, count %d, %s %v", a.verb, a.service, a.machine, a.count, a.length, a.policies)
	w.tally[string(a.verb)]++
	w.checkHealth()
	w.checkLeaders()
	switch s, p := w.services[a.service], w.processes[a.machine]; a.verb {
	case setLoad:
		s.wanted = a.count
	case edit:
		s.count, s.version, s.edited = a.count, s.version+1, time.Now()
	case deploy:
		s.version, s.busyUntil = s.version+1, time.Now().Add(a.length)
	case kill:
		p.crash(a.length)
	case stop:
		p.downtime = a.length
		p.cancel()
	case setTime:
		if w.offset.Add(int64(a.length)); w.firstJump.IsZero() {
			w.firstJump = time.Now()
		}
	case pause, resume:
		w.order(s, a)
	case failReplica:
		s.failedIndex, s.failedUntil = a.count-1, time.Now().Add(a.length)
		s.version++
	case failRelease:
		s.badReleaseUntil = time.Now().Add(a.length)
		s.version++
	case outage:
		s.outageUntil = time.Now().Add(a.length)
	case reconcile:
		w.running.Go(func() { w.reconcile(s, a) })
	case setPolicies:
		w.setPolicies(s, a.policies)
	}
}

// reconcile is another controller, which keeps a service at its own count for a while.
func (w *world) reconcile(s *service, a action) {
	for end := time.Now().Add(a.length); time.Now().Before(end); time.Sleep(reconcilePeriod) {
		w.locked(func() {
			if s.count != a.count {
				w.tell("the reconciler puts %s back from %d to %d", s.name, s.count, a.count)
				s.count, s.version, s.edited = a.count, s.version+1, time.Now()
			}
		})
	}
}

// order pauses or resumes at an agent that says it leads. Only a good reply makes the outcome certain.
func (w *world) order(s *service, a action) {
	i := slices.IndexFunc(w.processes, func(p *process) bool { return !p.isDead() && p.agent.Leading() })
	if i < 0 || len(s.policies) == 0 {
		return
	}
	// Where the service has two policies, that is the one which does not run.
	key := manifest.Key{Namespace: manifest.DefaultNamespace, Name: s.name + "-" + string(s.policies[len(s.policies)-1])}
	p, sent := w.processes[i], &order{action: a}
	// Of two orders under way at once, either may be the last to arrive.
	alone := s.order == nil || s.order.answered
	s.order = sent
	w.running.Go(func() {
		var err error
		switch {
		case a.verb == resume:
			err = p.agent.Resume(w.life, key, "")
		case a.count == 0:
			err = p.agent.Pause(w.life, key, status.PauseRequest{})
		default:
			err = p.agent.Pause(w.life, key, status.PauseRequest{Replicas: &a.count})
		}
		w.locked(func() { sent.answered, sent.certain = true, alone && err == nil && !p.isDead() })
	})
}
