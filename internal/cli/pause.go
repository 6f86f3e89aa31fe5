package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/text"
)

func pauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pause NAME... | --all",
		Short: "Stop a policy from scaling, and optionally hold its target at a count",
		Long: `A paused policy still observes and explains. With --replicas it sets that count, and sets it again
if someone changes it. A pause ends with ` + "`hpad resume`" + ` or after --for. It belongs to the target, and
outlasts a restart of the agent, and a rename or the absence of the policy.`,
		Example: `  hpad pause web
  hpad pause web --replicas 12 --for 2h --reason "the sale starts at noon"
  hpad pause --all`,
	}
	flags := command.Flags()
	replicas := flags.Int("replicas", 0, "the count to hold, which may lie outside the policy's bounds")
	length := flags.Duration("for", 0, "how long to pause, such as 30m or 2h")
	var request status.PauseRequest
	flags.StringVar(&request.Reason, "reason", "", "a `TEXT` that says why, which get, the events and the dashboard show with the caller")
	command.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("replicas") {
			request.Replicas = replicas
		}
		if flags.Changed("for") {
			request.ForSeconds = new(int(math.Ceil(length.Seconds())))
		}
		return request.Check()
	}
	onEachPolicy(command, func(agent *remote, object status.Object) (string, error) {
		was := object.Status.Hpad.Pause
		if was != nil && flags.Changed("all") {
			return "stays " + was.String() + was.Attribution(), nil
		}
		if err := agent.Pause(command.Context(), object.Metadata.Key(), request); err != nil {
			return "", err
		}
		detail, err := agent.Detail(command.Context(), object.Metadata.Key())
		result := cmp.Or(detail.Summary.Pause, &state.Pause{}).String()
		if was != nil {
			result += "; it was " + was.String() + was.Attribution()
		}
		return result, err
	})
	return command
}

func resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resume NAME... | --all",
		Short: "Let a paused policy scale again",
		Example: `  hpad resume web
  hpad resume --all -n shop`,
	}
	onEachPolicy(command, func(agent *remote, object status.Object) (string, error) {
		if object.Status.Hpad.Pause == nil {
			return "was not paused", nil
		}
		return "resumed", agent.Resume(command.Context(), object.Metadata.Key())
	})
	return command
}

// onEachPolicy makes a command act on the policies that it names, or on all, and print what act says of each.
func onEachPolicy(command *cobra.Command, act func(*remote, status.Object) (string, error)) {
	agent := remoteFlags(command)
	all := command.Flags().Bool("all", false, "every policy that the agent has now, or those of --namespace")
	command.RunE = func(command *cobra.Command, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("name the policies, or else give --all")
		}
		objects, err := agent.uniquePolicies(command.Context(), names)
		if err == nil && len(objects) == 0 {
			err = errors.New("the agent has no policy there")
		}
		for _, object := range objects {
			// In an emergency, one failure must not leave the rest as they were.
			result, failure := act(agent, object)
			err = errors.Join(err, failure)
			if failure == nil {
				fmt.Fprintln(command.OutOrStdout(), text.Line(object.Metadata.Key().String()+" "+result))
			}
		}
		return err
	}
}
