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
	"hpad/targets"
)

const (
	// drainLabel, on the service, is how long a replica runs on between its pre_stop hooks and its stop signal.
	drainLabel   = "hpad.drain"
	longestDrain = 15 * time.Minute

	// changeLabel and a service's name, on a proxy of the same project, is a command to run in that proxy.
	// So no one can have a command run in a container that is not theirs.
	changeLabel = "hpad.on-change."
	// changeTimeout is short, since each sync waits for the hooks.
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

// Supervise keeps the proxies up to date. Doing so at each sync covers a deploy, a crash and a restart of the agent too.
func (t *target) Supervise(ctx context.Context) {
	proxies, err := t.proxies(ctx)
	t.proxyErr = err
	if len(proxies) == 0 {
		return
	}
	// A service that cannot be seen is the observation's to report.
	if s, err := t.look(ctx); err == nil {
		t.proxyErr = t.tell(ctx, proxies, s.members)
	}
}

func (t *target) proxyNotes() []targets.Note {
	if t.proxyErr == nil {
		return nil
	}
	return []targets.Note{{Reason: "FailedChangeHook", Warning: true, Message: fmt.Sprintf("a proxy may have old addresses, so no replica is removed: %v", t.proxyErr)}}
}

func (t *target) proxies(ctx context.Context) ([]backend.Container, error) {
	return t.engine.Labelled(ctx, t.id.Project, changeLabel+t.id.Service)
}

func (t *target) tellProxies(ctx context.Context, replicas []backend.Container) error {
	proxies, err := t.proxies(ctx)
	if err != nil {
		return err
	}
	return t.tell(ctx, proxies, replicas)
}

// tell runs the hook of each proxy that was last told of other replicas than these.
func (t *target) tell(ctx context.Context, proxies, replicas []backend.Container) (err error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	label := changeLabel + t.id.Service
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
