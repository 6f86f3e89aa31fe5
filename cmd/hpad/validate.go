package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"hpad/internal/backend/plugin"
	"hpad/internal/config"
	"hpad/internal/metric/adapter"
	"hpad/internal/metric/promql/lint"
	"hpad/internal/policy/manifest"
	"hpad/internal/text"
	"hpad/internal/tree"
)

func validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate -f PATH...",
		Short: "Check policies, also inside job and Compose files, without contacting anything",
		Example: `  hpad validate -f web.yaml
  hpad validate -f shop.nomad.hcl -f compose.yaml
  hpad validate -f compose.yaml -f compose.prod.yaml --env-file prod.env
  hpad validate -c hpad.yaml --adapter-rules values.yaml`,
	}
	fileFlag(command)
	adapterRulesFlag(command)
	pluginDirFlag(command)
	configFile := configFlag(command)
	var projects manifest.Projects
	command.Flags().StringArrayVar(&projects.EnvFiles, "env-file", nil, "a `FILE` of variables for the Compose files, in place of .env; may be repeated")
	command.Flags().BoolVar(&projects.NoOverride, "no-override", false, "leave out the compose.override.yaml beside a compose.yaml, as docker compose -f does")
	command.RunE = func(command *cobra.Command, more []string) error {
		settings, err := config.Load(*configFile, os.Environ(), command.Flags())
		if err != nil {
			return err
		}
		// A shell glob after -f arrives as arguments.
		settings.Policies = slices.Concat(settings.Policies, more)
		if len(settings.Policies) == 0 && *configFile == "" && settings.AdapterRules == "" {
			return errors.New("name a policy file or folder with -f")
		}
		// The agent takes each file that its config names by itself.
		load := manifest.LoadToRun
		if command.Flags().Changed("file") || len(more) > 0 {
			load = projects.LoadToRun
		}
		set, rules := withRules(load(settings.Policies), settings)
		if *configFile != "" {
			warnOfMissingBlocks(&set, settings)
		}
		out := command.OutOrStdout()
		for _, override := range projects.Overrides {
			fmt.Fprintln(out, text.Line(override+" is applied too, as by `docker compose up`; --no-override leaves it out"))
		}
		for _, hpa := range set.Sound() {
			fmt.Fprintln(out, text.Line(fmt.Sprintf("%s is valid: %.300s, %d to %d replicas", hpa.Key(), hpa.Spec.ScaleTargetRef, *hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas)))
		}
		if err := reportProblems(command.ErrOrStderr(), set.Problems.Strict()); err != nil {
			return err
		}
		if *configFile != "" {
			fmt.Fprintln(out, text.Line(*configFile+" is valid"))
		}
		if rules != nil {
			fmt.Fprintln(out, text.Line(fmt.Sprintf("%s is valid, with %d of the adapter's rules", settings.AdapterRules, len(rules))))
		}
		return nil
	}
	return command
}

// warnOfMissingBlocks finds the names in policies that the config does not define.
func warnOfMissingBlocks(set *manifest.Set, settings config.Config) {
	for _, hpa := range set.HPAs {
		ref := hpa.Spec.ScaleTargetRef
		if _, defined := settings.Process[ref.Name]; ref.Kind == manifest.Process && !defined {
			set.Problems.Warnf(hpa.Origin, "spec.scaleTargetRef.name", "the config has no process block %q", ref.Name)
		}
		for i, metric := range hpa.Spec.Metrics {
			if metric.Custom() == nil {
				continue
			}
			if _, _, err := findSource(settings, metric); err != nil {
				set.Problems.Warnf(hpa.Origin, tree.Index("spec.metrics", i), "%v", err)
			}
		}
	}
}

// warnOfMissingPlugins is no part of reading a policy, since only the settings tell which plugins there are.
func warnOfMissingPlugins(set *manifest.Set, settings config.Config) {
	for _, hpa := range set.HPAs {
		if kind := hpa.Spec.ScaleTargetRef.Kind; !slices.Contains(manifest.OwnKinds, kind) && !slices.Contains(manifest.ClusterKinds, kind) {
			if err := findTargetPlugin(settings, kind); err != nil {
				set.Problems.Warnf(hpa.Origin, "spec.scaleTargetRef.kind", "%v", err)
			}
		}
	}
}

// warnOfQuerySlips checks the queries that are PromQL. A plugin's may be in any language.
func warnOfQuerySlips(set *manifest.Set, settings config.Config) {
	set.CheckQueries(func(id manifest.Identifier) (tree.Slip, bool) {
		if _, isPrometheus := settings.Prometheus[id.Source]; isPrometheus || id.Source == "" || id.Source == config.DefaultSource {
			return lint.Query(id.Query)
		}
		// With no config at hand, the name may be a server's just as well as a plugin's.
		if _, err := plugin.Find(settings.PluginDir, plugin.SourcePrefix, id.Source); err == nil {
			return tree.Slip{}, false
		}
		slip, _ := lint.Query(id.Query)
		return tree.Slip{Message: fmt.Sprintf("if %.64q is a Prometheus server: %s", id.Source, slip.Message)}, slip.Futile
	})
}

// loadFiles reads the policies and the adapter rules. The set has the problems of both.
func loadFiles(settings config.Config) (manifest.Set, []*adapter.Rule) {
	return withRules(manifest.LoadToRun(settings.Policies), settings)
}

func withRules(set manifest.Set, settings config.Config) (manifest.Set, []*adapter.Rule) {
	var rules []*adapter.Rule
	set.Problems = append(set.Problems, settings.Warnings...)
	warnOfMissingPlugins(&set, settings)
	warnOfQuerySlips(&set, settings)
	if settings.AdapterRules != "" {
		var problems tree.Problems
		rules, problems = adapter.Load(settings.AdapterRules)
		set.Problems = append(set.Problems, problems...)
	}
	return set, rules
}

// reportProblems prints mistakes and warnings, and fails if there was a mistake.
func reportProblems(stderr io.Writer, problems tree.Problems) error {
	for _, line := range problems.Lines() {
		fmt.Fprintln(stderr, line)
	}
	if problems.Err() != nil {
		return errReported
	}
	return nil
}
