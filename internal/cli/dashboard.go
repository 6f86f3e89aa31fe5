package cli

import (
	"context"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
)

// dashboardCommand starts no browser: the link would be among its arguments, which every user can read.
func dashboardCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dashboard",
		Short: "Print a link to the dashboard, in which you may pause and resume",
		Long: `An agent with no token lets only its own user and root change anything. Run this as one of them, on the
agent's host, and open the link: that browser may then pause and resume until the agent restarts.
Keep the link to yourself.`,
		Args: cobra.NoArgs,
	}
	return printAnswer(command, func(ctx context.Context, agent api.Client) (string, error) { return agent.DashboardLink(ctx) })
}
