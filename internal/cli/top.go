package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
)

// measured is one policy's part of `top`.
type measured struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Paused    bool           `json:"paused,omitempty"`
	Usage     []status.Usage `json:"usage,omitempty"`
	Error     string         `json:"error,omitempty"`
}

func topCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top [NAME]...",
		Short: "Show the CPU and memory of each replica and container, against their requests",
		Long:  "Top measures now. For a policy that has no CPU metric, the first average takes about 5 seconds.",
		Example: `  hpad top
  hpad top web -o json`,
	}
	agent := remoteFlags(command)
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, names []string) error {
		objects, err := agent.policies(command.Context(), names)
		if err != nil {
			return err
		}
		all := make([]measured, len(objects))
		var calls errgroup.Group
		calls.SetLimit(32)
		for i, object := range objects {
			calls.Go(func() (err error) {
				key := object.Metadata.Key()
				all[i] = measured{Namespace: key.Namespace, Name: key.Name, Paused: object.Status.Hpad.Pause != nil}
				if all[i].Usage, err = agent.Usage(command.Context(), key); err != nil {
					all[i].Error = err.Error()
				}
				return nil
			})
		}
		_ = calls.Wait() // each policy keeps its own error
		if *format == asJSON {
			return writeAs(command.OutOrStdout(), *format, manifest.NewList(all))
		}
		return printColumns(command.OutOrStdout(), topRows(all))
	}
	return command
}

func topRows(all []measured) [][]string {
	rows := [][]string{{"POLICY", "REPLICA", "CONTAINER", "CPU", "REQUEST", "CPU%", "MEMORY", "REQUEST", "MEMORY%"}}
	var causes []string
	for _, m := range all {
		policy := manifest.Key{Namespace: m.Namespace, Name: m.Name}.String()
		explain := func(cause string) {
			if cause != "" && !slices.Contains(causes, policy+": "+cause) {
				causes = append(causes, policy+": "+cause)
			}
		}
		explain(m.Error)
		for _, u := range m.Usage {
			name := policy
			if m.Paused {
				name += " (paused)"
			}
			rows = append(rows, slices.Concat([]string{name, u.Replica, u.Container}, amountCells(scaler.CPU, u.CPU), amountCells(scaler.Memory, u.Memory)))
			explain(u.CPU.Gap)
			explain(u.Memory.Gap)
		}
	}
	for i, cause := range causes {
		if i == 0 {
			rows = append(rows, []string{""})
		}
		rows = append(rows, []string{cause})
	}
	return rows
}

func amountCells(resource scaler.Resource, amount status.Amount) []string {
	format := scaler.Metric{Type: scaler.ResourceMetric, Name: string(resource)}.Format
	used := status.Unknown
	request := "<none>"
	share := "-"
	if amount.Used != nil {
		used = format(amount.Used.Milli())
	}
	if amount.Request != nil {
		request = format(amount.Request.Milli())
	}
	if amount.Used != nil && amount.Request != nil {
		share = fmt.Sprintf("%.0f%%", 100*amount.Used.Float()/amount.Request.Float())
	}
	return []string{used, request, share}
}
