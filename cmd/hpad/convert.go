package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"hpad/internal/backend/nomad"
	"hpad/internal/config"
	"hpad/internal/manifest"
	"hpad/internal/migrate"
	"hpad/internal/text"
)

func convertCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "convert -f PATH... [-o yaml|json|hcl]",
		Short: "Write policies in another format, or turn the Nomad Autoscaler's into HPAs",
		Long: `Convert prints each policy as autoscaling/v2, with its defaults filled in.

It also reads the Nomad Autoscaler's policies, from its policy files, from job files or from a live
namespace. For each, it says on standard error what was not carried over and what will differ.`,
		Example: `  hpad convert -f web.yaml -o hcl
  kubectl get hpa -o yaml | hpad convert -f -
  hpad convert --nomad-namespace default -o hcl > policies.hcl`,
	}
	files, configFile, format := fileFlag(command), configFlag(command), outputFlag(command, asYAML, asJSON, asHCL)
	namespaces := command.Flags().StringArray("nomad-namespace", nil, "also convert the jobs that run in this Nomad `NAMESPACE`, or in all for '*'")
	command.RunE = func(command *cobra.Command, more []string) error {
		paths := slices.Concat(*files, more)
		if len(paths)+len(*namespaces) == 0 {
			return errors.New("name a file or folder with -f, or a live namespace with --nomad-namespace")
		}
		set := manifest.Load(paths)
		if err := reportProblems(command.ErrOrStderr(), set.Problems); err != nil {
			return err
		}
		if len(*namespaces) > 0 {
			settings, err := config.Load(*configFile, os.Environ(), command.Flags())
			if err != nil {
				return err
			}
			if err := addLive(command.Context(), &set, settings, *namespaces, command.ErrOrStderr()); err != nil {
				return err
			}
		}
		hpas := slices.Concat(set.HPAs, migrateAll(command.ErrOrStderr(), set))
		if len(hpas) == 0 {
			return errors.New("there is no policy to write")
		}
		return writeHPAs(command.OutOrStdout(), hpas, *format)
	}
	return command
}

// addLive reports a mistake in one job and goes on, since the user may not be that job's owner.
func addLive(ctx context.Context, set *manifest.Set, settings config.Config, namespaces []string, stderr io.Writer) error {
	cluster, err := nomad.New(ctx, settings.Nomad)
	if err != nil {
		return err
	}
	blocks, err := nomad.NewScalingBlocks(cluster, namespaces, func(block manifest.ScalingBlock) manifest.ScalingBlock { return block }).Next(ctx)
	if err != nil {
		return err
	}
	if len(blocks) == 0 {
		fmt.Fprintln(stderr, "no job there has a scaling block, or the Nomad token lacks list-jobs and read-job")
	}
	for _, block := range blocks {
		// A copy of an embedded policy in a file would beat it, and hide its later edits.
		read := manifest.ReadScalingBlock(block)
		if len(read.HPAs) > 0 {
			fmt.Fprintln(stderr, text.Line(fmt.Sprintf("job %s, group %s: left out, since it already has an hpa block", block.Job, block.Group)))
		}
		_ = reportProblems(stderr, read.Problems)
		set.Autoscalers = append(set.Autoscalers, read.Autoscalers...)
	}
	return nil
}

// migrateAll converts the set's Nomad Autoscaler policies, and reports on each.
func migrateAll(stderr io.Writer, set manifest.Set) (hpas []manifest.HPA) {
	taken := map[manifest.Key]bool{}
	for _, hpa := range set.HPAs {
		taken[hpa.Key()] = true
	}
	for _, block := range set.Autoscalers {
		result, verdict := migrate.Convert(block), "not converted"
		if hpa := result.HPA; hpa != nil {
			for taken[hpa.Key()] {
				hpa.Metadata.Name += "-converted"
			}
			taken[hpa.Key()], hpas, verdict = true, append(hpas, *hpa), "converted to "+hpa.Key().String()
		}
		fmt.Fprintln(stderr, text.Line(result.Subject+": "+verdict))
		for _, lost := range result.Lost {
			fmt.Fprintln(stderr, text.Line("  not carried over: "+lost))
		}
		for _, difference := range result.Differences {
			fmt.Fprintln(stderr, text.Line("  differs: "+difference))
		}
	}
	return hpas
}

func writeHPAs(out io.Writer, hpas []manifest.HPA, format string) error {
	switch format {
	case asJSON:
		return manifest.WriteJSON(out, manifest.NewList(hpas))
	case asHCL:
		return manifest.WriteHCL(out, hpas)
	}
	return manifest.WriteYAML(out, hpas...)
}
