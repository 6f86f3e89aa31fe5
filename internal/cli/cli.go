// Package cli has the commands, a file for each. They reach the drivers through a registry, and a running agent through its API.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hpad/internal/driver"
	"hpad/internal/text"
)

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

// Run runs the command that the program's arguments name, and returns its exit status.
func Run(drivers *driver.Registry) int {
	root := &cobra.Command{
		Use:           "hpad",
		Short:         "The Kubernetes HorizontalPodAutoscaler for Nomad, Docker Compose, Swarm and plain processes",
		Version:       thisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	addGroup(root, "Run policies:", initCommand(drivers), agentCommand(drivers), autoscaleCommand(drivers), notifyCommand(drivers))
	addGroup(root, "Work on files:", validateCommand(drivers), convertCommand(drivers), replayCommand(), simulateCommand(drivers), tuneCommand(drivers), pluginCommand())
	addGroup(root, "Ask or tell a running agent:", getCommand(), describeCommand(), eventsCommand(), historyCommand(), topCommand(), recommendCommand(), metricsCommand(),
		pauseCommand(), resumeCommand(), deployCommand(), dashboardCommand(), tokenCommand(), healthCommand())
	root.AddCommand(versionCommand(), renewCommand())

	err := root.Execute()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		printError(os.Stderr, err)
	}
	return 1
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func printError(stderr io.Writer, err error) {
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(stderr, text.Line(strings.TrimPrefix(line, "\t")))
	}
}
