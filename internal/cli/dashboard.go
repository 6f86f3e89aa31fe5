package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
	"hpad/internal/text"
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
	var agent api.Client
	clientFlags(command, &agent)
	command.RunE = func(command *cobra.Command, _ []string) error {
		link, err := agent.DashboardLink(command.Context())
		if err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), text.Line(link))
		return nil
	}
	return command
}
