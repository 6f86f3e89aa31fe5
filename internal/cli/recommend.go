package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
)

func recommendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recommend [NAME]...",
		Short: "Suggest CPU and memory requests from measured use, as a snippet to paste",
		Long: `Recommend changes nothing. CPU is the 95th percentile of recent use plus 15%, and memory the peak of the last week
plus 25%. The agent learns from each policy that has a CPU or memory metric, and from all if its setting sample_usage is true.`,
		Example: `  hpad recommend
  hpad recommend web -o json`,
	}
	agent := remoteFlags(command)
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, names []string) error {
		objects, err := agent.policies(command.Context(), names)
		if err != nil {
			return err
		}
		all := make([]sizing.Recommendation, len(objects))
		calls, ctx := errgroup.WithContext(command.Context())
		calls.SetLimit(8)
		for i, object := range objects {
			calls.Go(func() (err error) {
				all[i], err = agent.Recommendation(ctx, object.Metadata.Key())
				return err
			})
		}
		if err := calls.Wait(); err != nil {
			return err
		}
		if *format == asJSON {
			return writeAs(command.OutOrStdout(), *format, manifest.NewList(all))
		}
		if len(all) == 0 {
			fmt.Fprintln(command.ErrOrStderr(), "the agent has no policy to recommend for")
		}
		for i, r := range all {
			rows := recommendationRows(r, objects[i])
			if i > 0 {
				rows = append([][]string{{""}}, rows...)
			}
			if err := printColumns(command.OutOrStdout(), rows); err != nil {
				return err
			}
		}
		return nil
	}
	return command
}

func recommendationRows(r sizing.Recommendation, policy status.Object) [][]string {
	rows := [][]string{{fmt.Sprintf("%s, which scales %s:", policy.Metadata.Key(), policy.Spec.ScaleTargetRef)}}
	var snippet [][]string
	for line := range strings.Lines(r.Snippet) {
		snippet = append(snippet, []string{strings.TrimSuffix(line, "\n")})
	}
	for _, part := range [][][]string{adviceRows(r), remarkRows(r), snippet} {
		if len(part) > 0 {
			rows = slices.Concat(rows, [][]string{{""}}, part)
		}
	}
	return rows
}

func adviceRows(r sizing.Recommendation) (rows [][]string) {
	if len(r.Containers) > 0 {
		rows = [][]string{{"CONTAINER", "RESOURCE", "REQUEST", "USED", "RECOMMENDED", "DATA"}}
	}
	for _, c := range r.Containers {
		for _, resource := range []scaler.Resource{scaler.CPU, scaler.Memory} {
			a := c.Of(resource)
			if a == nil {
				continue
			}
			request := "-"
			if a.Request != nil {
				request = a.Unit.Format(*a.Request)
			}
			data := fmt.Sprintf("%s, %d samples, the last %s ago", a.Measured(), a.Samples, age(c.LastMeasured))
			rows = append(rows, []string{c.Name, string(resource), request, a.Unit.Format(a.Used), a.Unit.Format(a.Recommended), data})
		}
	}
	return rows
}

func remarkRows(r sizing.Recommendation) (rows [][]string) {
	for _, note := range r.Notes {
		rows = append(rows, []string{note})
	}
	for _, warning := range r.Warnings {
		rows = append(rows, []string{"Warning: " + warning.Message})
	}
	return rows
}
