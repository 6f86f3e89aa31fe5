// Package notify tells people of trouble, through webhooks.
//
//	syncs ───────────► sightings ──► tracker ──► message ──► format ──► endpoint
//	the agent, polled ─────┘            ▲           │ once delivered
//	                                    └─ ledger ◄─┘
//
// A sighting is a trouble that is there just now. Each receiver has a tracker, which knows how long each trouble
// has been there or been gone, and whether the receiver has heard of that. No messages are queued: each one is made
// of what the receiver has yet to hear. So a failed delivery loses nothing, and whatever waits goes out together.
//
// Each receiver has one goroutine, which alone waits for the network.
package notify

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"

	"hpad/internal/status"
)

// Agent supplies what no sync reports: pauses, its own problems, and which policies there are.
type Agent interface {
	Snapshots() []*status.Snapshot
	Problems() []status.Problem
	// Ready fails until each backend has been searched for policies.
	Ready() error
	Leading() bool
	// Ledger returns another ledger each time that the agent takes the lead, and nil in between.
	Ledger() status.Ledger
}

// Sender is what all messages of one program have in common.
type Sender struct {
	// Host tells the reader which agent a message is from.
	Host      string
	DryRun    bool
	Transport http.RoundTripper
}

// NewSender returns the Sender of this machine. It uses the proxy that the environment names.
func NewSender(dryRun bool) Sender {
	host, _ := os.Hostname()
	return Sender{Host: cmp.Or(host, "unknown"), DryRun: dryRun, Transport: http.DefaultTransport}
}

// Test sends one test message, with no retry, and returns the format that it had.
func (s Sender) Test(ctx context.Context, config Config) (Format, error) {
	to, err := config.endpoint()
	if err != nil {
		return "", err
	}
	greeting := event{Status: test, Reason: "Test", Message: "this receiver works", Since: stamp(time.Now())}
	return to.format, to.post(ctx, s.Transport, s.message([]event{greeting}, maxEvents))
}

// Notifier tells each receiver of the troubles that it wants to hear of. It is a [status.Listener].
type Notifier struct {
	dryRun    bool
	receivers []*receiver
	messages  *prometheus.CounterVec
}

// New returns a Notifier that has yet to run.
func New(configs Receivers, sender Sender, log hclog.Logger) *Notifier {
	n := &Notifier{
		dryRun: sender.DryRun,
		messages: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "hpad_notifications_total", Help: "Attempts to deliver a notification."},
			[]string{"receiver", "result"}),
	}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		n.receivers = append(n.receivers, newReceiver(name, configs[name], sender, log, n.messages))
	}
	return n
}

// Run sends messages until ctx ends.
func (n *Notifier) Run(ctx context.Context, agent Agent) {
	var running sync.WaitGroup
	for _, r := range n.receivers {
		r.peers = n.receivers
		running.Go(func() { r.run(ctx, agent) })
	}
	running.Wait()
}

// Action implements [status.Listener].
func (*Notifier) Action() string { return "Notify" }

// Synced takes note of a policy's troubles, and sends nothing.
func (n *Notifier) Synced(result status.SyncResult) error {
	if result.Interrupted {
		return nil
	}
	found := syncFindings(result.Snapshot, n.dryRun)
	for _, r := range n.receivers {
		r.synced(result.Snapshot.HPA.Key(), found)
	}
	return nil
}

// Happened takes note of a scale, for the receivers that want each one.
func (n *Notifier) Happened(e status.Event) {
	if e.Reason != status.SuccessfulRescale {
		return
	}
	for _, r := range n.receivers {
		r.scaled(e)
	}
}

// Problems lists the receivers that fail.
func (n *Notifier) Problems() (problems []status.Problem) {
	for _, r := range n.receivers {
		if problem := r.problem.Load(); problem != nil {
			problems = append(problems, *problem)
		}
	}
	return problems
}

// Metrics returns the count of messages.
func (n *Notifier) Metrics() prometheus.Collector { return n.messages }
