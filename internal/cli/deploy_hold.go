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
	// renewPeriod is short, so that an agent which the deploy restarts soon learns of the hold again.
	renewPeriod = status.HoldTTL / 7
	// endPoll is how soon the end of the deploy is noticed.
	endPoll = 50 * time.Millisecond
)

// deployHold has everything that the renewer process needs to maintain one deploy's hold.
type deployHold struct {
	Agent api.Client
	ID    string
	Scope status.Scope
	// Parent is the deploy's process ID. Dir has temporary files, and is removed when the deploy ends.
	Parent int
	Dir    string
}

// startRenewer starts a process that renews the hold until this process ends, however it ends.
// The renewer has its own session, so that it survives a Ctrl-C. It gets the hold through a pipe, because the hold contains the token.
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

// renew renews the hold until the parent has ended. It ignores errors, because the agent may come back before then.
func (h deployHold) renew(ctx context.Context) {
	for renewed := time.Now(); os.Getppid() == h.Parent; time.Sleep(endPoll) {
		if time.Since(renewed) >= renewPeriod {
			renewed = time.Now()
			callCtx, cancel := context.WithTimeout(ctx, renewPeriod)
			_, _ = h.Agent.Hold(callCtx, h.ID, h.Scope)
			cancel()
		}
	}
}
