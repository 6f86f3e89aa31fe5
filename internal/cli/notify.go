package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hpad/internal/driver"
	"hpad/internal/server/notify"
)

func notifyCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{Use: "notify", Short: "Try the receivers of notifications", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(notifyTestCommand(drivers))
	return command
}

func notifyTestCommand(drivers *driver.Registry) *cobra.Command {
	command := &cobra.Command{
		Use:   "test [NAME]...",
		Short: "Send a test message to each receiver, or to the named ones",
		Long:  "Test reads the receivers as the agent does, and sends the message itself. No agent needs to run.",
		Example: `  hpad notify test --notify "$WEBHOOK_URL"
  hpad notify test -c hpad.hcl ops`,
	}
	configFile := configFlag(command)
	notifyFlag(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		settings, err := drivers.LoadConfig(*configFile, os.Environ(), command.Flags())
		if err != nil {
			return err
		}
		known := slices.Sorted(maps.Keys(settings.Notify))
		switch {
		case len(known) == 0:
			return errors.New("there is no receiver: give --notify URL, or -c and a config with a notify block")
		case len(names) == 0:
			names = known
		// The argument is not quoted, since it may be a URL.
		case slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }):
			return fmt.Errorf("each argument must name a receiver: %s", strings.Join(known, ", "))
		}
		var failures []error
		for _, name := range names {
			format, err := notify.NewSender(false).Test(command.Context(), settings.Notify[name])
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
				continue
			}
			fmt.Fprintf(command.OutOrStdout(), "%s: delivered, in the format %s\n", name, format)
		}
		return errors.Join(failures...)
	}
	return command
}

// notifyFlag adds --notify. It refuses a second one, whose URL would silently replace the first.
func notifyFlag(command *cobra.Command) {
	url := &countedString{}
	command.Flags().Var(url, "notify", "the `URL` of a webhook to tell of trouble: Slack, Discord, Teams, ntfy or any that takes JSON; also HPAD_NOTIFY")
	command.PreRunE = func(*cobra.Command, []string) error {
		if url.count > 1 {
			return errors.New("--notify is given twice: for several receivers, give each a notify block in the config")
		}
		return nil
	}
}

// countedString is a flag that counts its uses. Its Set cannot fail, since pflag would print the value.
type countedString struct {
	value string
	count int
}

func (s *countedString) String() string { return s.value }
func (s *countedString) Type() string   { return "string" }

func (s *countedString) Set(value string) error {
	s.value = value
	s.count++
	return nil
}
