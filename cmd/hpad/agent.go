package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"hpad/agent"
	"hpad/internal/api"
	"hpad/internal/config"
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
	var defaults config.Config
	defaults.SetDefaults()
	configFile, flags := configFlag(command), command.Flags()
	fileFlag(command)
	adapterRulesFlag(command)
	flags.String("default-target", "", "where a Deployment and the like are looked for: nomad or compose")
	flags.String("listen", defaults.Listen, "the address for /healthz, /readyz and the API")
	flags.Duration("sync-period", defaults.SyncPeriod, "how often to sync a policy that sets no period of its own")
	flags.String("prometheus", "", "the `URL` of the Prometheus server for metrics that name no source")
	flags.Bool("dry-run", false, "decide and log, but change no count")
	flags.String("record", "", "append each policy's syncs to a trace in this `DIR`")
	flags.String("log-level", string(defaults.LogLevel), "debug, info, warn or error")
	flags.String("log-format", string(defaults.LogFormat), "text or json")

	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := config.Load(*configFile, os.Environ(), flags)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		// A second signal then ends the program at once.
		context.AfterFunc(ctx, stop)
		return runAgent(ctx, settings)
	}
	return command
}

func runAgent(ctx context.Context, settings config.Config) error {
	set, rules := loadFiles(settings)
	if err := set.Problems.Err(); err != nil {
		return err
	}
	log := hclog.New(&hclog.LoggerOptions{
		Level:      hclog.LevelFromString(string(settings.LogLevel)),
		JSONFormat: settings.LogFormat == config.JSONLogs,
	})
	// The backends outlast the syncs, which may be finishing a write.
	life, endLife := context.WithCancel(context.WithoutCancel(ctx))
	defer endLife()
	drivers, err := newDrivers(life, settings, rules)
	if err != nil {
		return err
	}
	feeds, err := drivers.feeds()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}

	setup := workload.Setup{
		Drivers: drivers, Feeds: feeds, Log: log, WallClock: time.Now,
		SyncPeriod: settings.SyncPeriod, CPUWindow: settings.CPUWindow, DryRun: settings.DryRun,
	}
	if settings.Record != "" {
		setup.Record = trace.Folder(settings.Record).Record
	}
	var offers api.Rules
	if rules != nil {
		offers = drivers.servers.offers
	}
	running := agent.New(set.HPAs, setup)
	server := &http.Server{Handler: api.Handler(running, offers), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: log.StandardLogger(nil)}
	defer server.Close()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve the API", "detail", err)
		}
	}()

	log.Info("started", "policies", len(set.HPAs), "listen", listener.Addr().String(), "dry_run", settings.DryRun)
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
