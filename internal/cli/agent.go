package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"hpad/internal/config"
	"hpad/internal/daemon"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
)

func agentCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Run policies until stopped",
		Long: `Agent scales each policy's target. It needs no config file: NOMAD_* and DOCKER_* mean what
they mean to nomad and docker. Where one of them or the config names a backend, it also runs the
policies inside that one's jobs or services. Flags override HPAD_* variables, which override the config file.

With neither -f nor -c, it runs the policies of the current folder: those that hpad init wrote
to ` + policyFolder + `, and those inside the Compose project or the Nomad jobs that are defined here.`,
		Example: `  hpad agent
  hpad agent -f web.yaml
  hpad agent -f policies/ --prometheus http://127.0.0.1:9090 --dry-run`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("the agent takes no arguments: name policies with -f, as in -f %s", args[0])
			}
			return nil
		},
	}
	configFile := agentFlags(command)
	flags := command.Flags()
	fileFlag(command)
	adapterRulesFlag(command)
	drivers.AddFlags(flags)
	pluginDirFlag(command)
	flags.Bool("dry-run", false, "decide and log, but change no count and store nothing")
	flags.Bool("ha", false, "take turns with other agents, through a lock and variables in Nomad")
	flags.String("advertise", "", "with --ha, the `URL` at which the other agents reach this one, if it is not that of --listen")

	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := drivers.LoadConfig(*configFile, os.Environ(), flags)
		if err != nil {
			return err
		}
		var folder *daemon.Folder
		if usesFolder(settings, *configFile) {
			folder = lookInFolder(drivers)
			settings.Policies = folder.Policies
		}
		set := manifest.LoadToRun(settings.Policies)
		rules := checkAndLoadRules(&set, settings, drivers)
		if err := set.Problems.Err(); err != nil {
			return err
		}
		return daemon.Daemon{Settings: settings, Drivers: drivers, Policies: set, Rules: rules, Folder: folder}.Run(command.Context())
	}
	return command
}

// usesFolder reports whether the user has left it to the working directory which policies to run.
func usesFolder(settings config.Config, configFile string) bool {
	return configFile == "" && len(settings.Policies) == 0
}

// lookInFolder finds the policies of the working directory, and has the drivers look for those that its files carry.
func lookInFolder(drivers *driver.Registry) *daemon.Folder {
	var folder daemon.Folder
	if info, err := os.Stat(policyFolder); err == nil && info.IsDir() {
		folder.Policies = []string{policyFolder}
	}
	for _, discoverer := range driver.All[driver.FolderDiscoverer](drivers) {
		folder.Carriers = append(folder.Carriers, discoverer.DiscoverInFolder()...)
	}
	return &folder
}

// agentFlags adds the flags of each command that runs an agent, and returns the value of --config.
func agentFlags(command *cobra.Command) (configFile *string) {
	var defaults config.Config
	defaults.SetDefaults()
	flags := command.Flags()
	flags.String("listen", defaults.Listen, "the address of the dashboard, the API, /metrics and the health checks")
	flags.Bool("allow-anonymous", false, "with no HPAD_TOKEN, let whoever can reach the agent steer it, also beyond loopback")
	flags.String("state-dir", "", "keep windows, rate limits, pauses and events in this `DIR`; the default is under $XDG_STATE_HOME/hpad or ~/.local/state/hpad")
	flags.Duration("sync-period", defaults.SyncPeriod, "how often to sync a policy that sets no period of its own")
	flags.String("default-target", "", "where a Deployment and the like are looked for: nomad or compose")
	flags.String("record", "", "append each policy's syncs to a trace in this `DIR`")
	flags.String("log-level", string(defaults.LogLevel), "debug, info, warn or error")
	flags.String("log-format", string(defaults.LogFormat), "text or json")
	notifyFlag(command)
	return configFlag(command)
}
