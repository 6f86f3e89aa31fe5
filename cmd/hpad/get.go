package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/scaler"
)

const unknown = "<unknown>"

func getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get [NAME]",
		Short: "Show the running agent's policies and their status",
		Example: `  hpad get
  hpad get web -o yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	client, format := addressFlag(command), outputFlag(command, asText, asWide, asJSON, asYAML)
	command.RunE = func(command *cobra.Command, args []string) error {
		objects, err := client.Policies(command.Context())
		if err != nil {
			return err
		}
		if len(args) == 1 {
			objects = slices.DeleteFunc(objects, func(o status.Object) bool { return o.Metadata.Name != args[0] && o.Metadata.Key().String() != args[0] })
			if len(objects) == 0 {
				return fmt.Errorf("the agent has no policy named %q", args[0])
			}
		}
		out := command.OutOrStdout()
		switch *format {
		case asJSON:
			return manifest.WriteJSON(out, manifest.NewList(objects))
		case asYAML:
			return manifest.WriteYAML(out, manifest.NewList(objects))
		}
		var problems []status.Problem
		if len(args) == 0 {
			if problems, err = client.Problems(command.Context()); err != nil {
				return err
			}
		}
		return printTable(out, objects, problems, *format == asWide)
	}
	return command
}

// printTable ends with whatever keeps a policy from scaling, so that no <unknown> goes unexplained.
func printTable(out io.Writer, objects []status.Object, problems []status.Problem, wide bool) error {
	rows := [][]string{{"NAME", "REFERENCE", "TARGETS", "MINPODS", "MAXPODS", "REPLICAS", "AGE", "RESOLVED", "DECISION"}}
	for _, o := range objects {
		replicas, resolved := unknown, unknown
		if o.Status.CurrentReplicas != nil {
			replicas = strconv.Itoa(*o.Status.CurrentReplicas)
		}
		if o.Status.Hpad.Target.Kind != "" {
			resolved = o.Status.Hpad.Target.String()
		}
		rows = append(rows, []string{
			o.Metadata.Key().String(), o.Spec.ScaleTargetRef.String(), targetsColumn(o),
			strconv.Itoa(*o.Spec.MinReplicas), strconv.Itoa(o.Spec.MaxReplicas), replicas,
			duration.HumanDuration(time.Since(o.Metadata.CreationTimestamp)), resolved, strings.Join(o.Status.Hpad.Decision, "; "),
		})
		problems = append(problems, problemsOf(o)...)
	}
	if !wide {
		for i, row := range rows {
			rows[i] = row[:len(row)-2]
		}
	}
	for i, problem := range problems {
		if i == 0 {
			rows = append(rows, []string{""})
		}
		rows = append(rows, []string{problem.Subject + ": " + problem.Reason + ": " + problem.Message})
	}
	return printColumns(out, rows)
}

func printColumns(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func targetsColumn(o status.Object) string {
	var targets []string
	for i, spec := range o.Spec.Metrics {
		metric, current := spec.Compile(), o.Status.CurrentMetrics[i].Current()
		value, target := unknown, metric.Format(metric.Target.Value)
		switch {
		case current.AverageUtilization != nil:
			value = fmt.Sprintf("%d%%", *current.AverageUtilization)
		case current.AverageValue != nil:
			value = metric.Format(current.AverageValue.Milli())
		case current.Value != nil:
			value = metric.Format(current.Value.Milli())
		}
		if metric.Target.Type == scaler.UtilizationTarget {
			target = fmt.Sprintf("%d%%", metric.Target.Utilization)
		}
		targets = append(targets, fmt.Sprintf("%s: %s/%s", metric, value, target))
	}
	return strings.Join(targets, ", ")
}

func problemsOf(o status.Object) (problems []status.Problem) {
	add := func(reason, message string) {
		problems = append(problems, status.Problem{Subject: o.Metadata.Key().String(), Reason: reason, Message: message})
	}
	for _, c := range o.Status.Conditions {
		if c.Status == "False" && c.Reason != scaler.DesiredWithinRange {
			add(string(c.Reason), c.Message)
		}
	}
	for _, note := range o.Status.Hpad.Notes {
		if note.Warning {
			add(note.Reason, note.Message)
		}
	}
	return problems
}
