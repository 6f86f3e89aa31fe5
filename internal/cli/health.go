package cli

import (
	"context"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
)

// healthCommand is for an image that has no curl.
func healthCommand() *cobra.Command {
	command := &cobra.Command{Use: "health", Short: "Fail unless the agent answers and its syncs are happening", Args: cobra.NoArgs}
	return printAnswer(command, func(ctx context.Context, agent api.Client) (string, error) { return "healthy", agent.Healthy(ctx) })
}
