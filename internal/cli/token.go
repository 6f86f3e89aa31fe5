package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"hpad/internal/server/api"
	"hpad/internal/server/owner"
)

func tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print the owner token, with which other programs may pause and resume",
		Long: `An agent with no token makes one up at each start, and gives it only to its own user and to root, on its host.
The hpad commands fetch it by themselves.`,
		Example: `  echo "Authorization: Bearer $(hpad token)" | curl -H @- -X POST http://127.0.0.1:8642/v1/policies/default/web/pause`,
		Args:    cobra.NoArgs,
	}
	return printAnswer(command, func(ctx context.Context, agent api.Client) (string, error) {
		token, err := agent.OwnerToken(ctx)
		if errors.Is(err, owner.ErrNoSocket) {
			return "", fmt.Errorf("%w: check --address or HPAD_ADDR; an agent with a token or --allow-anonymous has none", err)
		}
		return token, err
	})
}
