package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"hpad/internal/policy/manifest"
	"hpad/internal/server/api"
	"hpad/internal/status"
	"hpad/internal/text"
)

func metricsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "metrics [NAME]",
		Short: "List the running agent's custom metrics, or show one's query and values",
		Example: `  hpad metrics
  hpad metrics http_requests_per_second`,
		Args: cobra.MaximumNArgs(1),
	}
	var client api.Client
	clientFlags(command, &client)
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, args []string) error {
		name := cmp.Or(args...)
		metrics, err := client.Metrics(command.Context(), name)
		if err != nil {
			return err
		}
		if metrics.Error != "" {
			fmt.Fprintln(command.ErrOrStderr(), text.Line("the adapter rules could not all be listed: "+metrics.Error))
		}
		switch out := command.OutOrStdout(); {
		case name != "" && len(metrics.AdapterMetrics)+len(metrics.Uses) == 0:
			return fmt.Errorf("no policy uses a metric named %q, and no adapter rule offers one: `hpad metrics` lists them", name)
		case *format == asJSON:
			return manifest.WriteJSON(out, metrics)
		case name == "":
			return listMetrics(out, metrics)
		default:
			return showMetric(out, metrics)
		}
	}
	return command
}

func listMetrics(out io.Writer, metrics status.Metrics) error {
	rows := [][]string{{"NAME", "TYPE", "AGE", "FROM"}}
	for _, metric := range metrics.AdapterMetrics {
		rows = append(rows, []string{metric.Name, string(metric.Type), formatAge(metric.Result), fmt.Sprintf("series %s, by the rule at %s", metric.Series, metric.Rule)})
	}
	for _, use := range metrics.Uses {
		rows = append(rows, []string{use.Name, string(use.Type), formatAge(use.Result), "policy " + use.Policy})
	}
	return printColumns(out, rows)
}

// formatAge formats the age of the oldest sample behind a result.
func formatAge(result status.Result) string {
	if result.AgeSeconds == nil {
		return "-"
	}
	return fmt.Sprintf("%.0fs", *result.AgeSeconds)
}

// showMetric shows what each policy last read. If no policy uses the metric, it shows all of the metric's series.
func showMetric(out io.Writer, metrics status.Metrics) error {
	var rows [][]string
	add := func(heading string, result status.Result) {
		if rows != nil {
			rows = append(rows, []string{""})
		}
		rows = append(rows, []string{heading})
		if result.Query != "" {
			rows = append(rows, []string{"Query: " + result.Query})
		}
		if result.Error != "" {
			rows = append(rows, []string{"No data: " + result.Error})
		}
		if result.AgeSeconds != nil {
			rows = append(rows, []string{"Age of the oldest sample: " + formatAge(result)})
		}
		if result.Doubt != "" {
			rows = append(rows, []string{"May be too low: " + result.Doubt})
		}
		if result.Warning != "" {
			rows = append(rows, []string{"Warning: " + result.Warning})
		}
		for _, value := range result.Values {
			rows = append(rows, []string{"  " + value.Of, cmp.Or(value.Value, status.Unknown+" "+value.Gap)})
		}
	}
	for _, use := range metrics.Uses {
		add(fmt.Sprintf("%s (%s), in policy %s", use.Name, use.Type, use.Policy), use.Result)
	}
	for _, metric := range metrics.AdapterMetrics {
		if len(metrics.Uses) == 0 {
			add(fmt.Sprintf("%s (%s), in no policy, by the rule at %s", metric.Name, metric.Type, metric.Rule), metric.Result)
		}
	}
	return printColumns(out, rows)
}
