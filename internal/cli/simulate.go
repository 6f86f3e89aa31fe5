package cli

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"hpad/internal/analysis/simulate"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
)

func simulateCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate -f POLICY... (--shape NAME | --csv FILE | --history-of NAME | --trace FILE | --query PROMQL)",
		Short: "Show what policies would have done under a load",
		Long: `Simulate runs the agent's algorithm against a model of the workload. The demand is the load of all
replicas together, in the metric's unit: cores for cpu. It is shared among the replicas that have started.
The shortfall is the share of it that found no started replica.`,
		Example: `  hpad simulate -f web.yaml --request cpu=500m --shape spike --base 1 --peak 6
  hpad simulate -f now.yaml -f calmer.yaml --history-of web --duration 7d --html report.html
  hpad simulate -f web.yaml --query 'sum(rate(http_requests_total[1m]))' --duration 7d --prometheus http://127.0.0.1:9090`,
		Args: cobra.NoArgs,
	}
	inputs := scenarioFlags(command)
	page := command.Flags().String("html", "", "also write the report, with larger charts, to this `FILE`")
	format := outputFlag(command, asText, asJSON)

	command.RunE = func(command *cobra.Command, _ []string) error {
		scenario, err := inputs.load(command, drivers)
		if err != nil {
			return err
		}
		results, err := scenario.runAll(scenario.policies)
		if err != nil {
			return err
		}
		report := scenario.report(results)
		if *page != "" {
			if err := writePage(*page, report); err != nil {
				return err
			}
		}
		if *format == asJSON {
			return manifest.WriteJSON(command.OutOrStdout(), report)
		}
		return printReport(command.OutOrStdout(), report)
	}
	return command
}

func writePage(file string, report simulate.Report) error {
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(file, page.Bytes(), 0o666)
}

func printReport(out io.Writer, report simulate.Report) error {
	errs := []error{printColumns(out, report.Table())}
	if rows := report.TradeOffTable(); rows != nil {
		errs = append(errs, printColumns(out, append([][]string{{""}}, rows...)))
	}
	remarks := [][]string{{""}}
	for _, remark := range report.Remarks() {
		remarks = append(remarks, []string{remark})
	}
	return errors.Join(append(errs, printColumns(out, remarks), report.WriteChart(out))...)
}
