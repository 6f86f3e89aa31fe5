package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/trace"
	"hpad/scaler"
)

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay [-f POLICY] TRACE",
		Short: "Run the algorithm over a recorded trace",
		Long: `Replay decides each sync of a trace again, with the code that the agent runs.
Without -f it uses the policy that the trace recorded. A TRACE of - is standard input.`,
		Example: `  hpad replay traces/default.web.jsonl
  hpad replay -f stricter.yaml traces/default.web.jsonl -o json`,
		Args: cobra.ExactArgs(1),
	}
	file := command.Flags().StringP("file", "f", "", "a file with the one policy to decide by")
	format := outputFlag(command, asText, asJSON)
	command.RunE = func(command *cobra.Command, args []string) error {
		policy, err := onePolicy(*file)
		if err != nil {
			return err
		}
		input := os.Stdin
		if args[0] != "-" {
			if input, err = os.Open(args[0]); err != nil {
				return err
			}
			defer input.Close()
		}
		out := bufio.NewWriter(command.OutOrStdout())
		isEmpty := true
		for step, err := range trace.Replay(args[0], input, policy) {
			if err == nil {
				err = printStep(out, step, *format)
			}
			if err != nil {
				return errors.Join(out.Flush(), err)
			}
			isEmpty = false
		}
		if isEmpty {
			return fmt.Errorf("%s: the trace has no sync", args[0])
		}
		return out.Flush()
	}
	return command
}

// onePolicy loads the only policy of a file. It returns nil if the file name is empty.
func onePolicy(file string) (policy *scaler.Policy, err error) {
	if file == "" {
		return policy, nil
	}
	set := manifest.Load([]string{file})
	if err := set.Problems.Err(); err != nil {
		return nil, err
	}
	if len(set.HPAs) != 1 {
		return nil, fmt.Errorf("%s holds %d policies, and a replay takes one", file, len(set.HPAs))
	}
	return new(set.HPAs[0].Spec.Policy()), nil
}

// replayed is one line of `replay -o json`.
type replayed struct {
	Time       time.Time                `json:"time"`
	Count      int                      `json:"count"`
	Desired    int                      `json:"desired"`
	Conditions map[string]scaler.Reason `json:"conditions"`
	Steps      []string                 `json:"steps"`
}

func printStep(out io.Writer, step trace.Step, format string) error {
	d := step.Decision
	if format == asJSON {
		line := replayed{step.Seen.Time, d.Current, d.Desired, map[string]scaler.Reason{}, d.Steps}
		for _, condition := range status.Named(step.Conditions) {
			line.Conditions[condition.Type] = condition.Reason
		}
		return json.NewEncoder(out).Encode(line)
	}
	change := fmt.Sprint(d.Current)
	steps := strings.Join(d.Steps, "; ")
	if d.Desired != d.Current {
		change = fmt.Sprintf("%d -> %d", d.Current, d.Desired)
	}
	if able := step.Conditions.AbleToScale; !able.Status {
		steps += "; " + able.Message
	}
	_, err := fmt.Fprintf(out, "%s  %-9s %s\n", step.Seen.Time.Format(time.RFC3339), change, text.Line(text.Clip(steps, 4*text.MessageSize)))
	return err
}
