package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hpad/internal/config"
	"hpad/internal/daemon"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

func autoscaleCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "autoscale KIND/NAME --max N [--min N] [--cpu-percent N]",
		Short: "Scale one target on its CPU, in the foreground, with no policy file",
		Example: `  hpad autoscale ComposeService/shop/web --cpu-percent 70 --min 2 --max 20
  hpad autoscale NomadGroup/shop/web --max 20 --dry-run -o yaml > web.yaml`,
		Args: cobra.ExactArgs(1),
	}
	configFile := agentFlags(command)
	flags := command.Flags()
	format := outputFlag(command, asYAML, asJSON, asHCL)
	var hpa manifest.HPA
	percent := flags.Int("cpu-percent", manifest.DefaultCPUUtilization, "the share of its CPU request that each replica should use")
	printOnly := flags.Bool("dry-run", false, "print the policy, and do not run it")
	hpa.Spec.MinReplicas = flags.Int("min", 1, "the fewest replicas")
	flags.IntVar(&hpa.Spec.MaxReplicas, "max", 0, "the most replicas (required)")
	flags.StringVar(&hpa.Metadata.Name, "name", "", "the policy's name; the default is the last part of the target's")
	flags.StringVarP(&hpa.Metadata.Namespace, "namespace", "n", "", "the policy's namespace, which for Nomad is the job's")

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		hpa.Spec.Metrics = []manifest.Metric{manifest.CPUUtilization(*percent)}
		if hpa, err = policyFor(args[0], hpa); err != nil {
			return err
		}
		if *printOnly {
			return writeHPAs(command.OutOrStdout(), []manifest.HPA{hpa}, *format)
		}
		if flags.Changed("output") {
			return errors.New("-o goes with --dry-run")
		}
		settings, err := drivers.LoadConfig(*configFile, os.Environ(), flags)
		if err != nil {
			return err
		}
		// It scales the one target, whatever else the config or the backends have.
		settings.Policies = nil
		settings.AdapterRules = ""
		settings.NoDiscovery = true
		settings.HA = false
		return daemon.Daemon{Settings: settings, Drivers: drivers, Policies: manifest.Set{HPAs: []manifest.HPA{hpa}}}.Run(command.Context())
	}
	return command
}

// flagOf has the argument that each field of the policy comes from.
var flagOf = map[string]string{
	"metadata.name": "--name", "metadata.namespace": "--namespace", "spec.minReplicas": "--min", "spec.maxReplicas": "--max",
	"spec.scaleTargetRef.name": "NAME", "spec.metrics[0].resource.target.averageUtilization": "--cpu-percent",
}

// policyFor completes a policy with its target, and checks it.
func policyFor(target string, hpa manifest.HPA) (manifest.HPA, error) {
	typed, name, _ := strings.Cut(target, "/")
	kinds := slices.Concat(manifest.OwnKinds, manifest.ClusterKinds)
	kind := slices.IndexFunc(kinds, func(kind string) bool {
		return strings.EqualFold(kind, cmp.Or(config.DefaultTarget(typed).Kind(), typed))
	})
	if kind < 0 {
		return hpa, fmt.Errorf("the target is KIND/NAME, and %q is no kind; %s", typed, tree.Suggest(typed, kinds))
	}
	parent, child := manifest.SplitName(name)
	hpa.Metadata.Name = cmp.Or(hpa.Metadata.Name, manifest.FitName(cmp.Or(child, parent)))
	hpa.Spec.ScaleTargetRef = manifest.Reference{Kind: kinds[kind], Name: name}
	hpa.Origin = tree.Pos{File: tree.CommandLine}

	hpa, problems := manifest.Check(hpa)
	var mistakes []error
	for _, problem := range problems {
		if !problem.Warning {
			mistakes = append(mistakes, fmt.Errorf("%s: %s", cmp.Or(flagOf[problem.Path], problem.Path), strings.ReplaceAll(problem.Message, "minReplicas", "--min")))
		}
	}
	return hpa, errors.Join(mistakes...)
}
