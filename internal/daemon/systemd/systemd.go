// Package systemd tells systemd that the agent is ready, alive and stopping.
package systemd

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/hashicorp/go-hclog"
)

// With three pings in each interval, one that is lost or late restarts nothing.
const pingsPerInterval = 3

// Supervise reports readiness at once, feeds the watchdog while healthy returns nil, and reports the stop when ctx ends.
// systemd then turns the watchdog off, so replicas may take their time to drain. Outside systemd it only waits.
func Supervise(ctx context.Context, healthy func() error, log hclog.Logger) {
	send := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			log.Warn("cannot notify systemd", "detail", err)
		}
	}
	send(daemon.SdNotifyReady)
	defer send(daemon.SdNotifyStopping)

	var pings <-chan time.Time
	if interval, err := daemon.SdWatchdogEnabled(false); err != nil {
		log.Warn("cannot notify systemd", "detail", err)
	} else if interval > 0 {
		pings = time.Tick(interval / pingsPerInterval)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-pings:
		}
		if err := healthy(); err != nil {
			log.Error("stalled, so systemd's watchdog is not fed", "detail", err)
		} else {
			send(daemon.SdNotifyWatchdog)
		}
	}
}
