package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"hpad/agent"
	"hpad/internal/adapter"
	"hpad/internal/api"
	"hpad/internal/config"
	"hpad/internal/dashboard"
	"hpad/internal/manifest"
	"hpad/internal/reload"
	"hpad/internal/telemetry"
	"hpad/internal/trace"
	"hpad/internal/workload"
)

func agentCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run policies until stopped",
		Long: `Agent scales each policy's target. It needs no config file: NOMAD_* and DOCKER_* mean what
they mean to nomad and docker. Where one of them or the config names a backend, it also runs the
policies inside that one's jobs or services. Flags override HPAD_* variables, which override the config file.`,
		Example: `  hpad agent -f web.yaml
  hpad agent -f policies/ --prometheus http://127.0.0.1:9090 --dry-run`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("the agent takes no arguments: name policies with -f, as in -f %s", args[0])
			}
			return nil
		},
	}
	configFile, flags := agentFlags(command), command.Flags()
	fileFlag(command)
	adapterRulesFlag(command)
	flags.String("prometheus", "", "the `URL` of the Prometheus server for metrics that name no source")
	flags.Bool("dry-run", false, "decide and log, but change no count")

	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := config.Load(*configFile, os.Environ(), flags)
		if err != nil {
			return err
		}
		set, rules := loadFiles(settings)
		if err := set.Problems.Err(); err != nil {
			return err
		}
		return runAgent(command.Context(), settings, set, rules)
	}
	return command
}

// agentFlags adds the flags of each command that runs an agent, and returns the config file's.
func agentFlags(command *cobra.Command) (configFile *string) {
	var defaults config.Config
	defaults.SetDefaults()
	flags := command.Flags()
	flags.String("listen", defaults.Listen, "the address of the dashboard, the API, /metrics and the health checks")
	flags.Bool("allow-anonymous", false, "listen beyond loopback with no HPAD_TOKEN: whoever can reach the agent can steer it")
	flags.Duration("sync-period", defaults.SyncPeriod, "how often to sync a policy that sets no period of its own")
	flags.String("default-target", "", "where a Deployment and the like are looked for: nomad or compose")
	flags.String("record", "", "append each policy's syncs to a trace in this `DIR`")
	flags.String("log-level", string(defaults.LogLevel), "debug, info, warn or error")
	flags.String("log-format", string(defaults.LogFormat), "text or json")
	return configFlag(command)
}

func runAgent(ctx context.Context, settings config.Config, set manifest.Set, rules []*adapter.Rule) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// A second signal then ends the program at once.
	context.AfterFunc(ctx, stop)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	// The backends outlast the syncs, which may be finishing a write.
	life, endLife := context.WithCancel(context.WithoutCancel(ctx))
	defer endLife()
	drivers, err := newDrivers(life, settings, rules)
	if err != nil {
		return err
	}
	log := hclog.New(&hclog.LoggerOptions{Level: hclog.LevelFromString(string(settings.LogLevel)), JSONFormat: settings.LogFormat == config.JSONLogs})
	meter := telemetry.NewMeter()
	setup := workload.Setup{
		Drivers: drivers, Meter: meter, Log: log, WallClock: time.Now,
		Files:      &reload.Files{Paths: settings.Policies, Loaded: set.HPAs, Now: hangups, RulesPath: settings.AdapterRules, SetRules: drivers.servers.setRules},
		SyncPeriod: settings.SyncPeriod, CPUWindow: settings.CPUWindow, DryRun: settings.DryRun,
	}
	if setup.Feeds, err = drivers.feeds(); err != nil {
		return err
	}
	if settings.Record != "" {
		setup.Record = trace.Folder(settings.Record).Record
	}
	running := agent.New(setup)

	routes := api.Server{Agent: running, Token: settings.Secret(), Telemetry: meter.Handler(running), Dashboard: dashboard.Handler()}
	if rules != nil {
		routes.Offers = drivers.servers.offers
	}
	server, err := settings.Access.Listen(settings.Listen, routes.Handler(), log)
	if err != nil {
		return err
	}
	defer server.Close()

	log.Info("started", "policies", len(set.HPAs), "listen", server.Addr, "tls", settings.TLS.IsOn(), "dry_run", settings.DryRun)
	for _, warning := range set.Problems {
		log.Warn("check this policy", "detail", warning.String())
	}
	running.Run(ctx)

	endLife()
	notice := time.AfterFunc(time.Second, func() { log.Info("waiting for replicas to finish stopping; a second signal leaves at once") })
	drivers.wait()
	notice.Stop()
	log.Info("stopped")
	return nil
}
