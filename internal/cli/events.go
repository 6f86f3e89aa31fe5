package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
)

func eventsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "events [NAME]...",
		Short: "List what has happened lately, with repeats counted",
		Example: `  hpad events
  hpad events web -w`,
	}
	agent := remoteFlags(command)
	watch := watchFlag(command)
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, names []string) error {
		if _, err := agent.policies(command.Context(), names); err != nil {
			return err
		}
		columns := table{out: command.OutOrStdout()}
		var shown map[string]bool
		return repeat(command, *watch, func(first bool) error {
			events, err := agent.Events(command.Context())
			if err != nil {
				return err
			}
			// A repeat keeps the time of its first occurrence, so a watch prints it once.
			before := shown
			shown = map[string]bool{}
			events = slices.DeleteFunc(events, func(e status.Event) bool {
				id := fmt.Sprint(keyOf(e), e.Reason, e.First.UnixNano())
				shown[id] = true
				return before[id] || !agent.covers(keyOf(e), names)
			})
			if *format == asText {
				return columns.print(eventRows(events, first, *watch))
			} else if first || len(events) > 0 {
				return writeAs(columns.out, *format, manifest.NewList(events))
			}
			return nil
		})
	}
	return command
}

func keyOf(e status.Event) manifest.Key { return manifest.Key{Namespace: e.Namespace, Name: e.Name} }

func eventRows(events []status.Event, withHeadings, watch bool) (rows [][]string) {
	if withHeadings {
		rows = append(rows, []string{"LAST SEEN", "TYPE", "REASON", "POLICY", "MESSAGE"})
	}
	for _, event := range events {
		seen := lastSeen(event)
		if watch { // an age would be stale as soon as it is printed
			seen = text.TimeOfDay(event.Last)
		}
		rows = append(rows, []string{seen, event.Type, event.Reason, keyOf(event).String(), event.Message})
	}
	return rows
}

func lastSeen(event status.Event) string {
	if event.Count == 1 {
		return age(event.Last)
	}
	return fmt.Sprintf("%s (x%d over %s)", age(event.Last), event.Count, age(event.First))
}
