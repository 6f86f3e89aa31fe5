// Package headroom keeps new replicas from using up the memory of the one host that they share with everything else.
package headroom

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/mem"

	"hpad/targets"
)

// claimTTL is how long a workload's new replicas may take to show in the host's figures.
const claimTTL = time.Minute

// Host is a machine's memory, in bytes.
type Host struct{ Total, Available int64 }

// ThisHost measures the machine that the agent runs on.
func ThisHost() (Host, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return Host{}, err
	}
	return Host{int64(memory.Total), int64(memory.Available)}, nil
}

// Growth is a workload that wants more replicas.
type Growth struct {
	Workload string
	Replicas int
	// Limit is the most memory that a replica can use, or 0 if it has no limit.
	Limit int64
	// Used has the memory of each existing replica, or 0 for an unmeasured one.
	Used []int64
}

// size returns how much memory one replica is expected to use, or 0 if there is no limit and no measurement.
func (g Growth) size() (bytes int64, origin string) {
	if g.Limit > 0 {
		return g.Limit, "its limit"
	}
	return slices.Max(append([]int64{0}, g.Used...)), "as the largest uses"
}

// Guard decides how many new replicas fit on the host. It is safe for concurrent use, and the zero value admits everything.
type Guard struct {
	Reserve Reserve

	mu     sync.Mutex
	claims map[string]claim
}

// claim is memory that was recently granted to a workload, and that its replicas do not use yet.
type claim struct {
	bytes int64
	made  time.Time
}

// IsOn reports whether there is a reserve. Without one, the caller need not measure the host.
func (g *Guard) IsOn() bool { return g.Reserve != Reserve{} }

// Admit returns how many of the new replicas fit above the reserve, and the shortage if not all do.
func (g *Guard) Admit(host Host, growth Growth) (int, *targets.Shortage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	size, origin := growth.size()
	// Replicas that have just started use little, and each sync would otherwise find room for more.
	var own, others int64
	for _, used := range growth.Used {
		own += max(size-used, 0)
	}
	maps.DeleteFunc(g.claims, func(name string, c claim) bool { return name == growth.Workload || time.Since(c.made) > claimTTL })
	for _, c := range g.claims {
		others += c.bytes
	}

	reserve := g.Reserve.of(host.Total)
	room := max(host.Available-reserve-own-others, 0)
	fit := int(min(room/max(size, 1), int64(growth.Replicas)))
	if g.claims == nil {
		g.claims = map[string]claim{}
	}
	g.claims[growth.Workload] = claim{own + int64(fit)*size, time.Now()}
	if fit == growth.Replicas {
		return fit, nil
	}
	waiting := growth.Replicas - fit
	return fit, &targets.Shortage{Replicas: waiting, Memory: int64(waiting) * size, Cause: fmt.Sprintf(
		"memory ran out: %dMi is available, %dMi is reserved, replicas may yet take %dMi, and a new one takes %dMi (%s)",
		host.Available>>20, reserve>>20, (own+others+int64(fit)*size)>>20, size>>20, origin)}
}

// ErrNoRoom is the error that a target returns along with a shortage.
var ErrNoRoom = fmt.Errorf("%w: the host has no memory to spare", targets.ErrBusy)

// Unmeasured is the reason of the warning that replicas were added although the host could not be measured.
// They are added because too few replicas are the more certain harm.
const Unmeasured = "HostUnmeasured"
