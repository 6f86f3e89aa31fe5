package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
)

// healthCommand is for an image that has no curl.
func healthCommand() *cobra.Command {
	command := &cobra.Command{Use: "health", Short: "Fail unless the agent answers and its syncs are happening", Args: cobra.NoArgs}
	var agent api.Client
	clientFlags(command, &agent)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := agent.Healthy(command.Context()); err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), "healthy")
		return nil
	}
	return command
}
