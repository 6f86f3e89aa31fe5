// Package environ keeps the agent's own credentials out of what it hands to workloads.
package environ

import (
	"os"
	"slices"
	"strings"
)

// Shareable returns the agent's environment without the variables that configure the agent.
func Shareable() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "HPAD_") || name == "NOMAD_TOKEN" || name == "NOMAD_HTTP_AUTH" ||
			// A replica that knows of systemd would take the agent's socket and watchdog for its own.
			name == "NOTIFY_SOCKET" || name == "WATCHDOG_USEC" || name == "WATCHDOG_PID"
	})
}
