package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
)

func getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "get [NAME]...",
		Short: "List the running agent's policies, and whatever is in their way",
		Example: `  hpad get
  hpad get -n shop -w
  hpad get web -o yaml`,
	}
	agent := remoteFlags(command)
	watch := watchFlag(command)
	format := outputFlag(command, asText, asWide, asJSON, asYAML)
	command.RunE = func(command *cobra.Command, names []string) error {
		list := policyList{table: table{out: command.OutOrStdout()}, format: *format}
		return repeat(command, *watch, func(first bool) error {
			objects, problems, err := agent.policiesAndProblems(command.Context(), names)
			if err != nil {
				return err
			}
			// A list of objects has no room for a problem, and a script that names a policy expects to get it.
			if isList := *format == asJSON || *format == asYAML; isList && len(names) > 0 && len(problems) > 0 {
				if objects, err = agent.policies(command.Context(), names); err != nil {
					return err
				}
			}
			return list.show(objects, problems, first)
		})
	}
	return command
}

// policyList prints policies, and after the first time only those whose row has changed.
type policyList struct {
	table
	format string
	// shown has each policy's last row, less its age, and each problem that is still there.
	shown, before map[string]string
	names         []string
}

func (l *policyList) changed(key, now string) bool {
	l.shown[key] = now
	was, known := l.before[key]
	return !known || was != now
}

func (l *policyList) show(objects []status.Object, problems []status.Problem, first bool) error {
	l.before = l.shown
	l.shown = map[string]string{}
	var rows, pauses [][]string
	var changed []status.Object
	for _, object := range objects {
		summary := object.Summary()
		row := rowOf(object, summary)
		attribution := cmp.Or(summary.Pause, &state.Pause{}).Attribution()
		if l.changed(row[0], fmt.Sprint(row[:ageColumn], len(summary.Problems), attribution)) {
			rows = append(rows, row)
			if attribution != "" {
				pauses = append(pauses, []string{row[0] + ": paused" + attribution})
			}
			changed = append(changed, object)
		}
		problems = slices.Concat(problems, summary.Problems)
	}

	for _, name := range l.names {
		if _, still := l.shown[name]; !still {
			rows = append(rows, []string{name + " was removed"})
		}
	}
	l.names = namesOf(objects)

	switch {
	case l.format != asJSON && l.format != asYAML:
		return l.print(l.layOut(rows, append(pauses, l.problemRows(problems, first)...), first))
	case !first && changed == nil:
		return nil
	case !first && l.format == asYAML:
		fmt.Fprintln(l.out, "---")
	}
	return writeAs(l.out, l.format, manifest.NewList(changed))
}

// layOut adds the headings above the rows and the remarks below them, so that every pause and <unknown> has an explanation.
func (l *policyList) layOut(rows, remarks [][]string, first bool) [][]string {
	if first {
		rows = slices.Insert(rows, 0, slices.Clone(headings))
	}
	for i := range rows {
		if l.format != asWide {
			rows[i] = rows[i][:min(len(rows[i]), ageColumn+1)]
		}
	}
	if first && len(remarks) > 0 {
		rows = append(rows, []string{""})
	}
	return append(rows, remarks...)
}

// problemRows has a line for each problem that is new.
func (l *policyList) problemRows(problems []status.Problem, first bool) (rows [][]string) {
	said := map[string]bool{}
	for _, p := range problems {
		// Each policy of a file reports the file's mistake, so it is printed only once.
		repeated := p.Reason == status.FailedReload || p.Reason == status.InvalidPolicy
		if isNew := l.changed(identityOf(p), ""); !isNew && !first || (repeated && said[p.Message]) {
			continue
		}
		rows = append(rows, []string{p.Subject + ": " + p.Reason + ": " + p.Message})
		said[p.Message] = true
	}
	return rows
}

// identityOf leaves out a problem's message, which may change at each sync. Only those of missing rights are told apart by it.
func identityOf(p status.Problem) string {
	identity := p.Namespace + " " + p.Subject + " " + p.Reason
	if p.Reason == status.MissingRight {
		identity += p.Message
	}
	return identity
}

var headings = []string{"NAME", "REFERENCE", "TARGETS", "MINPODS", "MAXPODS", "REPLICAS", "AGE", "RESOLVED", "DECISION"}

const ageColumn = 6

func rowOf(object status.Object, s status.Summary) []string {
	replicas := countOrUnknown(s.Replicas)
	if hasUnready(s) {
		replicas = fmt.Sprintf("%d/%s", *s.ReadyReplicas, replicas)
	}
	if s.DryRun {
		replicas += " (dry run)"
	}
	if s.Pause != nil {
		replicas += " (" + s.Pause.String() + ")"
	}
	return []string{
		object.Metadata.Key().String(), s.Reference, strings.Join(s.Targets, ", "), strconv.Itoa(s.MinReplicas), strconv.Itoa(s.MaxReplicas),
		replicas, age(s.Since), resolvedTarget(object), cmp.Or(strings.Join(object.Status.Hpad.Decision, "; "), "<none>"),
	}
}

func hasUnready(s status.Summary) bool {
	return s.Replicas != nil && s.ReadyReplicas != nil && *s.ReadyReplicas < *s.Replicas
}

func resolvedTarget(object status.Object) string {
	if object.Status.Hpad.Target.Kind == "" {
		return status.Unknown
	}
	return object.Status.Hpad.Target.String()
}
