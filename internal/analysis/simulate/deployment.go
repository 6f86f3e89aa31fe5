package simulate

import (
	"fmt"
	"time"
)

// Deployment is the wait that Nomad imposes: each scale opens a deployment, and the next scale is deferred until that ends.
type Deployment struct {
	// Wait is how long a deployment stays open once all replicas serve. If it is zero, a scale opens none.
	Wait   time.Duration
	Bypass Bypass
}

// Bypass says which scales get past an open deployment.
type Bypass int

// These follow the agent's setting bypass_deployments: not set, true and false.
const (
	BypassIfStuck Bypass = iota
	BypassForScaleUps
	BypassNever
)

// stuckAfter is how long the agent lets a new replica start before it takes the deployment for stuck.
const stuckAfter = time.Minute

func (d Deployment) describe() string {
	wait := fmt.Sprintf("After a scale, the next one waits until all replicas have served for %s", d.Wait)
	switch d.Bypass {
	case BypassIfStuck:
		return wait + ", unless one takes over a minute to start."
	case BypassForScaleUps:
		return wait + ", unless it is a scale-up, or a replica takes over a minute to start."
	default:
		return wait + "."
	}
}

// openDeployment follows a scale. One that leaves no replica opens none.
func (r *run) openDeployment() {
	r.deployedAt = r.now
	r.deployedUntil = r.now
	if count := len(r.fleet.replicas); count > 0 && r.workload.Deployment.Wait > 0 {
		// Replicas that already serve have to prove their health again too.
		allServe := later(r.now, r.fleet.replicas[count-1].ReadyChanged)
		r.deployedUntil = allServe.Add(r.workload.Deployment.Wait)
	}
}

// mustWait reports whether the open deployment defers a scale to a count.
func (r *run) mustWait(count int) bool {
	switch bypass := r.workload.Deployment.Bypass; {
	case !r.now.Before(r.deployedUntil):
		return false
	case bypass == BypassNever:
		return true
	case bypass == BypassForScaleUps && count > len(r.fleet.replicas):
		return false
	}
	return !r.isStuck()
}

// isStuck judges the open deployment as the Nomad target does.
func (r *run) isStuck() bool {
	if r.now.Sub(r.deployedAt) > r.workload.Deployment.Wait+stuckAfter {
		return true
	}
	readyAt, starting := r.fleet.nextReady()
	added := readyAt.Add(-r.workload.Startup)
	return starting && (added.Before(r.deployedAt) || r.now.Sub(added) >= stuckAfter)
}
