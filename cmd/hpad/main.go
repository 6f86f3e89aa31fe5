// Command hpad is the Kubernetes HorizontalPodAutoscaler for Nomad, Docker Compose, Swarm and plain processes.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	// Mozilla's root certificates, used only where the system has none, as in the image.
	_ "golang.org/x/crypto/x509roots/fallback"

	"hpad/internal/text"
)

// errReported ends a command that has already said what is wrong.
var errReported = errors.New("reported")

func main() {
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
	addGroup(root, "Run policies:", agentCommand(), autoscaleCommand())
	addGroup(root, "Work on files:", validateCommand(), convertCommand(), replayCommand(), simulateCommand(), pluginCommand())
	addGroup(root, "Ask or tell a running agent:", getCommand(), describeCommand(), eventsCommand(), topCommand(), recommendCommand(), metricsCommand(), pauseCommand(), resumeCommand(), deployCommand(), dashboardCommand(), tokenCommand(), healthCommand())
	root.AddCommand(versionCommand(), renewCommand())

	err := root.Execute()
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		printError(os.Stderr, err)
	}
	os.Exit(1)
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
