package plugin_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	backend "hpad/internal/backend/plugin"
	"hpad/scaler"
	"hpad/targets"
	"hpad/targets/plugin"
)

// open returns a target, and a function that observes it with the given reply from its plugin.
func open(t *testing.T, lastCount *int) (targets.Target, func(reply string) targets.State) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "hpad-target-file")
	if err := os.WriteFile(program, []byte("#!/bin/sh\ncat \"$0.reply\""), 0o700); err != nil {
		t.Fatal(err)
	}
	target := plugin.New(backend.Program(program), "default", "web", lastCount)
	return target, func(reply string) targets.State {
		t.Helper()
		if err := os.WriteFile(program+".reply", []byte(reply), 0o600); err != nil {
			t.Fatal(err)
		}
		state, err := target.Observe(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return state
	}
}

func TestAScaleDownWaitsUnlessThePluginRemovesUnreadyReplicasFirst(t *testing.T) {
	const mixed = `"replicas": [{"id": "a", "state": "running", "ready": true}, {"id": "b", "state": "pending"}]`
	target, observe := open(t, nil)
	for _, c := range []struct {
		reply string
		count int
		waits bool
	}{
		{`{"count": 2, ` + mixed + `}`, 1, true},
		{`{"count": 2, ` + mixed + `}`, 0, false},
		{`{"count": 2, ` + mixed + `}`, 3, false},
		{`{"count": 3, ` + mixed + `}`, 2, false},
		{`{"count": 2, "unreadyFirst": true, ` + mixed + `}`, 1, false},
		{`{"count": 2}`, 1, false},
	} {
		_, err := target.Scale(t.Context(), targets.Request{Count: c.count, Version: observe(c.reply).Version})
		if errors.Is(err, targets.ErrBusy) != c.waits || (err != nil) != c.waits {
			t.Errorf("%s to %d: got %v", c.reply, c.count, err)
		}
	}
}

func TestOnlyAWorkloadThatNeverRanIsAtZeroByItsDeploy(t *testing.T) {
	_, observe := open(t, nil)
	if got := observe(`{"count": 0}`).Zero; got != scaler.ZeroByDeploy {
		t.Errorf("at first: got %q", got)
	}
	observe(`{"count": 1}`)
	if got := observe(`{"count": 0}`).Zero; got != "" {
		t.Errorf("after it ran: got %q", got)
	}
	_, observe = open(t, new(0))
	if got := observe(`{"count": 0}`).Zero; got != "" {
		t.Errorf("after a restart: got %q", got)
	}
}
