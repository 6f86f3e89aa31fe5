package compose

import (
	"context"
	"fmt"
	"slices"
	"time"

	"hpad/internal/metric/headroom"
	"hpad/targets"
)

const measureTimeout = 10 * time.Second

// admit returns how many of n new containers the host has memory for.
func (t *target) admit(ctx context.Context, s *service, n int) (int, *targets.Shortage) {
	if !t.Guard.IsOn() {
		return n, nil
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var up []string
	for _, c := range s.members {
		if c.Up() {
			up = append(up, c.ID)
		}
	}
	growth := headroom.Growth{Workload: t.id.String(), Replicas: n, Limit: s.template.HostConfig.Memory, Used: t.engine.WorkingSets(ctx, up)}
	host, err := t.engine.HostMemory(ctx)
	if err != nil {
		t.reporter.Warn(headroom.Unmeasured, fmt.Sprintf("replicas are added with no check of the host's memory: %v", err))
		return n, nil
	}
	if growth.Limit == 0 && len(up) > 0 && slices.Max(growth.Used) == 0 {
		t.reporter.Warn(headroom.Unmeasured, "replicas are added with no check of their size, since the engine tells no memory use: give the service a memory limit")
	}
	return t.Guard.Admit(host, growth)
}
