package systemd

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
)

// heard runs Supervise through the results of its health checks, and returns all that it sent.
func heard(t *testing.T, watchdogMicroseconds string, checks ...error) string {
	t.Helper()
	t.Chdir(t.TempDir()) // a socket's path must be short
	socket, err := net.ListenPacket("unixgram", "notify")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", "./notify")
	t.Setenv("WATCHDOG_USEC", watchdogMicroseconds)
	t.Setenv("WATCHDOG_PID", "")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if len(checks) == 0 {
		cancel()
	}
	Supervise(ctx, func() (result error) {
		if len(checks) == 0 {
			cancel()
			return ctx.Err()
		}
		result, checks = checks[0], checks[1:]
		return result
	}, hclog.NewNullLogger())

	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	var states []string
	for state, buffer := "", make([]byte, 100); state != "STOPPING=1"; states = append(states, state) {
		n, _, err := socket.ReadFrom(buffer)
		if err != nil {
			t.Fatalf("after %q: %v", states, err)
		}
		state = string(buffer[:n])
	}
	return strings.Join(states, " ")
}

func TestTheWatchdogIsFedOnlyWhileHealthy(t *testing.T) {
	stalled := errors.New("stalled")
	if got, want := heard(t, "3000", nil, stalled, stalled, nil), "READY=1 WATCHDOG=1 WATCHDOG=1 STOPPING=1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAUnitMayHaveNoWatchdog(t *testing.T) {
	if got, want := heard(t, ""), "READY=1 STOPPING=1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestItIsSilentOutsideSystemd(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "")
	t.Setenv("WATCHDOG_USEC", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var log strings.Builder
	Supervise(ctx, nil, hclog.New(&hclog.LoggerOptions{Output: &log}))
	if log.Len() > 0 {
		t.Errorf("it logged %q", log.String())
	}
}
