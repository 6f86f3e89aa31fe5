package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
	"hpad/internal/status"
)

const (
	renewCommandName = "renew-hold"
	// An agent that the deploy restarts hears of the hold again well within its life.
	renewPeriod = status.HoldTTL / 7
	// endPoll is how soon the end of the deploy is noticed.
	endPoll = 50 * time.Millisecond
)

// deployHold is all that it takes to keep up one deploy's hold.
type deployHold struct {
	Agent api.Client
	ID    string
	Scope status.Scope
	// Parent is the deploy's process, and Dir has the files that are to go with it.
	Parent int
	Dir    string
}

// startRenewer starts a process that keeps up the hold until this one ends, in whatever way.
// It has a session of its own, so that a Ctrl-C leaves it to wait for the command. The hold, which has the token, goes through a pipe.
func (h deployHold) startRenewer() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	renewer := exec.Command(self, renewCommandName)
	renewer.Args[0] = os.Args[0]
	renewer.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := renewer.StdinPipe()
	if err != nil {
		return err
	}
	if err := renewer.Start(); err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(stdin).Encode(h), stdin.Close())
}

func renewCommand() *cobra.Command {
	return &cobra.Command{Use: renewCommandName, Hidden: true, Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		var hold deployHold
		if err := json.NewDecoder(command.InOrStdin()).Decode(&hold); err != nil {
			return err
		}
		hold.renew(command.Context())
		return errors.Join(os.RemoveAll(hold.Dir), hold.Agent.EndHold(command.Context(), hold.ID))
	}}
}

// renew returns once the parent has ended. An agent that does not answer may be back before that.
func (h deployHold) renew(ctx context.Context) {
	for renewed := time.Now(); os.Getppid() == h.Parent; time.Sleep(endPoll) {
		if time.Since(renewed) >= renewPeriod {
			renewed = time.Now()
			timed, cancel := context.WithTimeout(ctx, renewPeriod)
			_, _ = h.Agent.Hold(timed, h.ID, h.Scope)
			cancel()
		}
	}
}
