package daemon

import (
	"context"
	"maps"
	"slices"
	"strings"

	"hpad/agent"
	"hpad/internal/server/notify"
	"hpad/internal/server/telemetry"
)

// addNotifier has the configured receivers hear of each sync. They get messages once start has been called.
func (d Daemon) addNotifier(setup *agent.Setup, meter *telemetry.Meter) (start func(context.Context, *agent.Agent)) {
	if len(d.Settings.Notify) == 0 {
		return func(context.Context, *agent.Agent) {}
	}
	notifier := notify.New(d.Settings.Notify, notify.NewSender(d.Settings.DryRun), setup.Log)
	setup.Listeners = append(setup.Listeners, notifier)
	setup.OtherProblems = append(setup.OtherProblems, notifier.Problems)
	meter.Add(notifier.Metrics())
	return func(ctx context.Context, running *agent.Agent) {
		message := "notifying"
		if d.Settings.DryRun {
			message = "notifying, with each message marked as a dry run's"
		}
		setup.Log.Info(message, "receivers", strings.Join(slices.Sorted(maps.Keys(d.Settings.Notify)), ","))
		go notifier.Run(ctx, running)
	}
}
