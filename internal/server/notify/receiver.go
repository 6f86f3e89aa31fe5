package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"hpad/internal/panics"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
)

const (
	// maxPollPeriod is how late a message can be, once it is due.
	maxPollPeriod = 5 * time.Second
	// maxWaitingScales bounds the memory that a receiver takes while it is down. The oldest scales are dropped.
	maxWaitingScales = 500
)

// receiver tells one webhook what it has yet to hear.
type receiver struct {
	name              string
	config            Config
	sender            Sender
	log               hclog.Logger
	delivered, failed prometheus.Counter
	// problem is nil while the receiver works.
	problem atomic.Pointer[status.Problem]
	// hasDelivered is set from the first success on.
	hasDelivered atomic.Bool

	// The lock is never held during a delivery.
	mu      sync.Mutex
	tracker *tracker
	scales  []event

	// Only the receiver's own goroutine uses the remaining fields.
	peers  []*receiver
	ledger status.Ledger
	pacer  pacer
	// lastErr is the outcome of the last delivery.
	lastErr error
	// room is how many events a message may list. It shrinks for a server that finds a message too large.
	room int
}

func newReceiver(name string, config Config, sender Sender, log hclog.Logger, messages *prometheus.CounterVec) *receiver {
	return &receiver{
		name:      name,
		config:    config,
		sender:    sender,
		log:       log.With("receiver", name),
		delivered: messages.WithLabelValues(name, "delivered"),
		failed:    messages.WithLabelValues(name, "failed"),
		tracker:   newTracker(&config),
		room:      maxEvents,
	}
}

// subject names the receiver in its problem.
func (r *receiver) subject() string { return "the receiver " + r.name }

func (r *receiver) synced(policy manifest.Key, found findings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tracker.synced(policy, found, time.Now())
}

func (r *receiver) scaled(e status.Event) {
	if !r.config.wants(scale, e.Namespace) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepScales(append(r.scales, event{
		Status: scaled, Kind: scale, Reason: e.Reason, Namespace: e.Namespace, Policy: e.Name, Message: clip(e.Message), Since: stamp(e.Last),
	}))
}

// keepScales sets the scales that wait. The caller has the lock.
func (r *receiver) keepScales(scales []event) {
	r.scales = scales[max(len(scales)-maxWaitingScales, 0):]
}

func (r *receiver) run(ctx context.Context, agent Agent) {
	ticker := time.NewTicker(min(r.config.After/4, maxPollPeriod))
	defer ticker.Stop()
	for {
		err := panics.Catch(func() error { return r.step(ctx, agent) })
		if ctx.Err() != nil {
			return
		}
		r.report(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// step polls the agent, and sends a message if one is due. It returns what is wrong with the receiver.
func (r *receiver) step(ctx context.Context, agent Agent) error {
	news := r.poll(agent)
	// The files are read at every step, so that one which is missing shows before the night on which it is needed.
	to, err := r.config.endpoint()
	if err != nil {
		return err
	}
	r.pacer.follow(to)
	if !r.pacer.allows(len(news) > 0, time.Now()) {
		return r.lastErr
	}
	scales := r.takeScales()
	if len(news)+len(scales) == 0 {
		return r.lastErr
	}

	m := r.sender.message(slices.Concat(news, scales), r.room)
	r.lastErr = to.post(ctx, r.sender.Transport, m)
	if r.lastErr != nil {
		r.keepForRetry(m, scales)
		return r.lastErr
	}
	r.settle(news)
	r.log.Info("notified", "summary", m.Summary)
	return nil
}

// poll brings the tracker up to date, and returns the troubles' news.
func (r *receiver) poll(agent Agent) []event {
	ledger := agent.Ledger()
	isLeading := ledger != nil && agent.Leading()
	v := surveyOf(agent, r.config.Namespaces != nil)
	// A receiver that is down cannot be told so.
	v.present = slices.DeleteFunc(v.present, func(s sighting) bool { return s.reason == status.FailedNotify && s.subject == r.subject() })
	for _, peer := range r.peers {
		if !peer.hasDelivered.Load() {
			v.unproven = append(v.unproven, peer.subject())
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if ledger != r.ledger {
		r.changeLedger(ledger)
	}
	r.tracker.surveyed(v, time.Now())
	if !isLeading {
		// Another agent may lead by now, and would never tell the end of what this one told.
		r.tracker.leave(func(t *trouble) bool { return t.told == nil })
	}
	return r.tracker.news(isLeading, time.Now())
}

// changeLedger follows the agent into or out of the lead. The caller has the lock.
func (r *receiver) changeLedger(ledger status.Ledger) {
	if r.ledger != nil {
		r.tracker.leave(func(*trouble) bool { return true })
	}
	r.ledger = ledger
	if ledger != nil {
		r.tracker.inherit(ledger.Told(r.name))
		ledger.SetTold(r.name, r.tracker.told())
	}
}

func (r *receiver) takeScales() []event {
	r.mu.Lock()
	defer r.mu.Unlock()
	scales := r.scales
	r.scales = nil
	return scales
}

// settle counts a message as told.
func (r *receiver) settle(news []event) {
	r.delivered.Inc()
	r.hasDelivered.Store(true)
	r.pacer.succeeded(time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tracker.delivered(news)
	if r.ledger != nil {
		r.ledger.SetTold(r.name, r.tracker.told())
	}
}

// keepForRetry puts back the scales of a message that failed. Its troubles are still news to the tracker.
func (r *receiver) keepForRetry(m message, scales []event) {
	r.failed.Inc()
	if refused, ok := errors.AsType[*refusal](r.lastErr); ok && refused.isTooLarge() {
		r.room = max(len(m.Events)/4, 1)
	}
	r.pacer.failed(r.lastErr, time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keepScales(append(scales, r.scales...))
}

// report makes an error the receiver's problem, and logs when that begins and when it ends.
func (r *receiver) report(err error) {
	var problem *status.Problem
	if err != nil {
		problem = &status.Problem{Subject: r.subject(), Reason: status.FailedNotify, Message: clip(err.Error())}
	}
	switch before := r.problem.Swap(problem); {
	case problem != nil && before == nil:
		r.log.Error("cannot notify", "reason", status.FailedNotify, "detail", text.Line(problem.Message))
	case problem == nil && before != nil:
		r.log.Info("cleared", "reason", status.FailedNotify, "was", "cannot notify")
	}
}
