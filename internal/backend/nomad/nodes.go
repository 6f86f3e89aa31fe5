package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/scaler"
)

const (
	// A call that a server relays to a frozen client never returns.
	clientTimeout = 3 * time.Second
	// Each client gets only a few calls at once, and none for a while after a timeout, so that a frozen client cannot use up the connections.
	callsPerClient = 4
	clientCooldown = 5 * time.Second
	// nominalMHz is the assumed speed of a core until some task has used CPU. All usage is zero until then, so the value does not matter.
	nominalMHz = 1000
)

// nodes holds what hpad has learned about the client nodes from its calls to them.
type nodes struct {
	mu      sync.Mutex
	mhz     map[string]int
	lastMHz int
	hungAt  map[string]time.Time
	calls   map[string]chan struct{}
}

// Stats returns an allocation's last sample.
func (t *Tracker) Stats(ctx context.Context, allocationID string, placement *Placement) (*api.AllocResourceUsage, error) {
	var stats *api.AllocResourceUsage
	err := t.callClient(ctx, placement.Node, func(options *api.QueryOptions) (err error) {
		stats, err = t.backend.client.Allocations().Stats(&api.Allocation{ID: allocationID}, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, task := range stats.Tasks {
		t.backend.nodes.learnSpeed(placement.Node, value(value(task.ResourceUsage).CpuStats))
	}
	return stats, nil
}

// ChecksPass reports whether each of an allocation's checks has run and passed.
func (t *Tracker) ChecksPass(ctx context.Context, allocation Allocation) (bool, error) {
	var checks api.AllocCheckStatuses
	err := t.callClient(ctx, allocation.Node, func(options *api.QueryOptions) (err error) {
		checks, err = t.backend.client.Allocations().Checks(allocation.ID, options)
		return err
	})
	if err != nil {
		return false, err
	}
	for _, check := range checks {
		if check.Status != "success" {
			return false, nil
		}
	}
	// A client hears of a new check a moment after the servers.
	if len(checks) < allocation.Checks.InNomad {
		return false, fmt.Errorf("the Nomad client has results for %d of %d checks", len(checks), allocation.Checks.InNomad)
	}
	return true, nil
}

func (t *Tracker) callClient(ctx context.Context, node string, call func(*api.QueryOptions) error) error {
	hung := fmt.Errorf("the Nomad client %.8s did not answer within %s", node, clientTimeout)
	callSlots := t.backend.nodes.callSlots(node)
	select {
	case callSlots <- struct{}{}:
		defer func() { <-callSlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.backend.nodes.inCooldown(node) {
		return hung
	}
	ctx, cancel := context.WithTimeoutCause(ctx, clientTimeout, hung)
	defer cancel()
	err := call(query(ctx, t.id.Namespace))
	if err != nil && errors.Is(context.Cause(ctx), hung) {
		t.backend.nodes.startCooldown(node)
		return hung
	}
	return explainForbidden(err, "read-job", t.id.Namespace)
}

// Requests returns what the tasks reserve on a node, or on a typical node if node is "". Nomad reserves CPU in MHz, so the
// conversion to cores needs the node's speed. hpad learns that from stats, since the node list needs more rights.
func (t *Tracker) Requests(node string, tasks []Task) map[string]scaler.Resources {
	mhz := t.backend.nodes.speed(node)
	requests := make(map[string]scaler.Resources, len(tasks))
	for _, task := range tasks {
		cpu := scaler.Milli(task.Cores * 1000)
		if task.Cores == 0 {
			cpu = scaler.Milli(max(1, math.Round(float64(task.MHz)*1000/float64(mhz))))
		}
		requests[task.Name] = scaler.Resources{scaler.CPU: cpu, scaler.Memory: scaler.Milli(task.MemoryMB) * 1000 << 20}
	}
	return requests
}

// learnSpeed derives a core's speed from a sample, which gives the same usage in MHz and in
// percent of a core. For example, 600 MHz at 25% means 2400 MHz.
func (n *nodes) learnSpeed(node string, cpu api.CpuStats) {
	if cpu.Percent <= 0 || cpu.TotalTicks <= 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// Rounding errors must not make a known speed waver.
	if mhz := 100 * cpu.TotalTicks / cpu.Percent; math.Abs(mhz-float64(n.mhz[node])) > 1 {
		n.lastMHz = int(math.Round(mhz))
		n.mhz[node] = n.lastMHz
	}
}

func (n *nodes) speed(node string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return cmp.Or(n.mhz[node], n.lastMHz, nominalMHz)
}

func (n *nodes) callSlots(node string) chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.calls[node] == nil {
		n.calls[node] = make(chan struct{}, callsPerClient)
	}
	return n.calls[node]
}

func (n *nodes) startCooldown(node string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hungAt[node] = time.Now()
}

func (n *nodes) inCooldown(node string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Since(n.hungAt[node]) < clientCooldown
}
