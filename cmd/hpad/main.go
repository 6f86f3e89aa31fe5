// Command hpad is the Kubernetes HorizontalPodAutoscaler for Nomad, Docker Compose and plain processes.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hpad/internal/text"
)

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

func main() {
	root := &cobra.Command{
		Use:           "hpad",
		Short:         "The Kubernetes HorizontalPodAutoscaler for Nomad, Docker Compose and plain processes",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.AddCommand(agentCommand(), convertCommand(), getCommand(), metricsCommand(), replayCommand(), validateCommand())

	err := root.Execute()
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(os.Stderr, text.Line(strings.TrimPrefix(line, "\t")))
		}
	}
	os.Exit(1)
}
