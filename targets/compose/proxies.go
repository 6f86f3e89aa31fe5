package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	backend "hpad/internal/backend/docker"
	"hpad/internal/composefile"
)

const (
	// drainLabel, on the service, is how long a replica runs on between its pre_stop hooks and its stop signal.
	drainLabel   = "hpad.drain"
	longestDrain = 15 * time.Minute

	// changeLabel and a service's name, on a proxy of the same project, is a command to run in that proxy.
	// So no one can have a command run in a container that is not theirs.
	changeLabel = "hpad.on-change."
	// changeTimeout leaves an observation the other half of its time.
	changeTimeout = 5 * time.Second
)

func drainOf(c backend.Container) (time.Duration, error) {
	text := cmp.Or(strings.TrimSpace(c.Config.Labels[drainLabel]), "0")
	drain, err := time.ParseDuration(text)
	if err != nil || drain < 0 || drain > longestDrain {
		return 0, fmt.Errorf("the label %s is %.40q, so no replica is removed: make it a duration from 0s to 15m, such as 10s", drainLabel, text)
	}
	return drain, nil
}

// proxyRun is one start of a proxy's container, which may have begun with settings of its own.
type proxyRun struct{ id, started string }

// tellProxies runs the hook of each proxy that was last told of other replicas than these.
// Comparing at each sync covers a deploy, a crash and a restart of the agent too.
func (t *target) tellProxies(ctx context.Context, replicas []backend.Container) error {
	if t.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	label := changeLabel + t.id.Service
	proxies, err := t.engine.Labelled(ctx, t.id.Project, label)
	if err != nil {
		return err
	}
	told := map[proxyRun]string{}
	for _, proxy := range proxies {
		run, addresses := proxyRun{proxy.ID, proxy.State.StartedAt}, addressesFor(proxy, replicas)
		if last, known := t.told[run]; !known || last != addresses {
			if failure := t.runChangeHook(ctx, proxy, label, addresses); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s of %s: %w", label, proxy.PlainName(), failure))
				continue
			}
		}
		told[run] = addresses
	}
	t.told = told
	return err
}

func (t *target) runChangeHook(ctx context.Context, proxy backend.Container, label, addresses string) error {
	hook := composefile.Hook{Environment: types.MappingWithEquals{"HPAD_ADDRESSES": &addresses}}
	if err := hook.Command.DecodeMapstructure(proxy.Config.Labels[label]); err != nil {
		return err
	}
	err := t.engine.RunHooks(ctx, proxy.ID, []composefile.Hook{hook})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it did not end within %s", changeTimeout)
	}
	return err
}

// addressesFor lists where a proxy reaches the ready replicas. While none is ready, those that run are its best chance.
func addressesFor(proxy backend.Container, replicas []backend.Container) string {
	var ready, running []string
	for _, c := range replicas {
		networks := c.NetworkSettings.Networks
		names := slices.Sorted(maps.Keys(networks))
		// A proxy on the host's network shares none, and reaches them all.
		shared := max(slices.IndexFunc(names, func(name string) bool { return proxy.NetworkSettings.Networks[name] != nil }), 0)
		if len(names) == 0 || !c.State.Running || networks[names[shared]].IPAddress == "" {
			continue
		}
		address := networks[names[shared]].IPAddress
		if running = append(running, address); healthy(c) {
			ready = append(ready, address)
		}
	}
	slices.Sort(ready)
	slices.Sort(running)
	return cmp.Or(strings.Join(ready, " "), strings.Join(running, " "))
}
