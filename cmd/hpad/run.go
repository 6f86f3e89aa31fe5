package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/agent"
	"hpad/internal/config"
	"hpad/internal/daemon/reload"
	"hpad/internal/daemon/systemd"
	"hpad/internal/metric/adapter"
	"hpad/internal/nonblock"
	"hpad/internal/policy/manifest"
	"hpad/internal/server/api"
	"hpad/internal/server/telemetry"
	"hpad/internal/status"
	"hpad/internal/trace"
)

// gcPercent trades a little CPU for memory: nearly all of the heap is policies, and syncs make garbage slowly.
const gcPercent = 35

// flushTimeout is how long an output that is stuck can delay the agent's end.
const flushTimeout = time.Second

// runAgent joins an agent to its drivers, its memory and its API, and runs it until a signal comes.
func runAgent(ctx context.Context, settings config.Config, set manifest.Set, rules []*adapter.Rule) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal then ends the program at once.
	context.AfterFunc(ctx, stop)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	// Otherwise the agent would end with whatever reads its log. To ignore the signal would pass that on to its processes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	// The backends outlast the syncs, which may be finishing a write.
	life, endLife := context.WithCancel(context.WithoutCancel(ctx))
	defer endLife()
	log := nonblock.NewLog(hclog.LoggerOptions{Output: os.Stderr, Level: hclog.LevelFromString(string(settings.LogLevel)), JSONFormat: settings.LogFormat == config.JSONLogs})
	defer log.Flush(flushTimeout)
	drivers, err := newDrivers(life, settings, rules, log)
	if err != nil {
		return err
	}
	meter := telemetry.NewMeter()
	setup := agent.Setup{
		Drivers: drivers, Listeners: []status.Listener{meter}, Log: log, CheckLog: log.Check, WallClock: time.Now,
		Files:      &reload.Files{Paths: settings.Policies, Loaded: set.HPAs, Now: hangups, RulesPath: settings.AdapterRules, SetRules: drivers.servers.setRules},
		SyncPeriod: settings.SyncPeriod, CPUWindow: settings.CPUWindow, DryRun: settings.DryRun,
		SampleUsage: settings.SampleUsage, Declared: drivers.declared,
	}
	if setup.Feeds, err = drivers.feeds(); err != nil {
		return err
	}
	if settings.Record != "" {
		setup.Listeners = append(setup.Listeners, trace.Folder(settings.Record))
	}
	memory, err := drivers.openMemory(&setup, set.HPAs)
	if err != nil {
		return err
	}
	defer memory.close()
	running := agent.New(setup)

	routes := api.Server{Agent: running, Leader: memory.leader(settings.TLS), Telemetry: meter.Handler(running)}
	if rules != nil {
		routes.Offers = drivers.servers.offers
	}
	server, err := serve(settings, routes, log)
	if err != nil {
		return err
	}
	defer server.Close()
	memory.advertise(settings.AdvertisedAt(server.Addr))

	log.Info("started", "policies", len(set.HPAs), "listen", server.Addr, "tls", settings.TLS.IsOn(), "state", setup.Store.Name(), "dry_run", settings.DryRun)
	for _, warning := range set.Problems.Lines() {
		log.Warn("check this policy", "detail", warning)
	}
	go systemd.Supervise(ctx, running.Healthy, log)
	err = running.Run(ctx)

	endLife()
	notice := time.AfterFunc(time.Second, func() { log.Info("waiting for replicas to finish stopping; a second signal leaves at once") })
	drivers.wait()
	notice.Stop()
	log.Info("stopped")
	return err
}
