package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"hpad/internal/cli/deploy"
	"hpad/internal/server/api"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/tree"
)

const (
	// settleTimeout keeps a backend that hangs, or a long drain, from delaying an urgent deploy.
	settleTimeout = time.Minute
	settlePoll    = 250 * time.Millisecond
)

func deployCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "deploy -- COMMAND...",
		Short: "Run a deploy that keeps every scaled count, and hold the agent off until it ends",
		Long: `Deploy waits for the agent to finish what it is doing to the deploy's targets, and then becomes the command.
So the output, the signals and the exit status are the command's own. It adds to the command what keeps the
counts: --scale for docker compose up, one more file for docker stack deploy, and -preserve-counts for nomad job run.`,
		Example: `  hpad deploy -- docker compose up --detach --wait
  hpad deploy -- docker stack deploy -c stack.yaml shop
  hpad deploy -- nomad job run shop.nomad.hcl`,
		Args: cobra.MinimumNArgs(1),
	}
	var hold deployHold
	clientFlags(command, &hold.Agent)
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		program, err := exec.LookPath(args[0])
		if err != nil {
			return err
		}
		hold.ID = rand.Text()
		hold.Parent = os.Getpid()
		if hold.Dir, err = os.MkdirTemp("", "hpad-deploy-"); err != nil {
			return err
		}
		// This runs only on failure, because Exec replaces the process. The renewer removes the folder otherwise.
		defer os.RemoveAll(hold.Dir)
		say := func(message string) { fmt.Fprintln(command.ErrOrStderr(), text.Line("hpad: "+message)) }
		if args, err = prepareDeploy(command.Context(), &hold, args, say); err != nil {
			return err
		}
		return syscall.Exec(program, args, os.Environ())
	}
	return command
}

// prepareDeploy returns the command to run, once the agent is held off.
func prepareDeploy(ctx context.Context, hold *deployHold, args []string, say func(string)) ([]string, error) {
	given := deploy.Command{Args: args, Dir: hold.Dir}
	if slices.ContainsFunc(args, func(arg string) bool { return arg == tree.Stdin || strings.HasSuffix(arg, "="+tree.Stdin) }) {
		if err := saveStdin(filepath.Join(hold.Dir, "stdin")); err != nil {
			return nil, err
		}
		given.Stdin = os.Stdin
	}
	plan, err := deploy.NewPlan(ctx, given)
	if err != nil {
		return nil, err
	}
	hold.Scope = plan.Scope
	if err := hold.startRenewer(); err != nil {
		return nil, err
	}
	counts, err := awaitCounts(ctx, *hold, say)
	// The deploy may be the very one that starts the agent.
	if errors.Is(err, api.ErrNoAgent) {
		say(fmt.Sprintf("the command runs as it is, and keeps no count, since %v", err))
		return args, nil
	} else if err != nil {
		return nil, err
	}

	kept, remarks, err := plan.Keep(counts)
	for _, remark := range remarks {
		say(remark)
	}
	if !slices.Equal(kept, args) {
		say("running " + strings.Join(kept, " "))
	}
	return kept, err
}

// saveStdin puts a file in the place of standard input, so that it can be read twice.
func saveStdin(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, os.Stdin); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return unix.Dup2(int(file.Fd()), syscall.Stdin)
}

// awaitCounts waits until the agent has finished with every target, and returns their counts by name within the scope.
func awaitCounts(ctx context.Context, hold deployHold, say func(string)) (map[string]int, error) {
	var said string
	for began := time.Now(); ; time.Sleep(settlePoll) {
		all, err := hold.Agent.Hold(ctx, hold.ID, hold.Scope)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(all, func(held status.Held) bool { return held.Waits != "" })
		if i < 0 {
			return countsOf(all, hold.Scope), nil
		}
		waits := fmt.Sprintf("%s, where %s", all[i].Target, all[i].Waits)
		switch waited := time.Since(began); {
		case waited >= settleTimeout:
			say("no longer waiting for " + waits)
			return countsOf(all, hold.Scope), nil
		case waited >= time.Second && waits != said:
			said = waits
			say("waiting for " + waits)
		}
	}
}

func countsOf(all []status.Held, scope status.Scope) map[string]int {
	counts := map[string]int{}
	for _, held := range all {
		if held.Count != nil {
			counts[strings.TrimPrefix(held.Target.Name, scope.Prefix)] = *held.Count
		}
	}
	return counts
}
