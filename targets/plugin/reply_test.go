package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	backend "hpad/internal/backend/plugin"
	"hpad/internal/testutil/seeded"
	"hpad/internal/text"
	"hpad/targets"
	"hpad/targets/plugin"
)

// observer returns a function that observes a target whose plugin gives a reply.
func observer(t *testing.T) func(reply string) (targets.State, error) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "hpad-target-file")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nexec cat \"$0.reply\""), 0o700); err != nil {
		t.Fatal(err)
	}
	return func(reply string) (targets.State, error) {
		if err := os.WriteFile(program+".reply", []byte(reply), 0o600); err != nil {
			return targets.State{}, err
		}
		return plugin.New(backend.Program(program), "default", "web", nil).Observe(t.Context())
	}
}

func TestNoLongTextOfAReplyIsKept(t *testing.T) {
	observe := observer(t)
	const one = `{"count": 1, "replicas": [{"id": "a", "state": "running", %s}]}`
	for reply, want := range map[string]string{
		`{"count": 1, "version": "LONG"}`:                                  "<nil>",
		`{"count": LONG}`:                                                  "cannot unmarshal number",
		fmt.Sprintf(one, `"name": "LONG"`):                                 "<nil>",
		fmt.Sprintf(one, `"id": "LONG"`):                                   "more than 300 bytes",
		fmt.Sprintf(one, `"state": "LONG"`):                                "needs an id, and a state",
		fmt.Sprintf(one, `"started": "LONG"`):                              "parsing time",
		fmt.Sprintf(one, `"addresses": ["LONG"]`):                          "more than 300 bytes",
		fmt.Sprintf(one, `"requests": {"LONG": {}}`):                       "more than 300 bytes",
		fmt.Sprintf(one, `"requests": {"web": {"LONG": 1}}`):               "more than 300 bytes",
		fmt.Sprintf(one, `"addresses": [`+strings.Repeat(`"",`, 64)+`""]`): "more than 64 addresses",
		fmt.Sprintf(one, `"ready": true}, {"id": "a", "state": "failed"`):  "listed twice",
	} {
		state, err := observe(strings.Replace(reply, "LONG", strings.Repeat("7", 1<<20), 1))
		if kept := fmt.Sprint(state, err); len(kept) > 2*text.MessageSize || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %d bytes and %.300v, want %q", reply, len(kept), err, want)
		}
	}
}

func TestALongVersionStillTellsAChange(t *testing.T) {
	observe := observer(t)
	padding := strings.Repeat("x", 1000)
	before, _ := observe(`{"count": 1, "version": "` + padding + "1" + padding + `"}`)
	after, _ := observe(`{"count": 1, "version": "` + padding + "2" + padding + `"}`)
	if before.Version == after.Version {
		t.Errorf("both are %q", after.Version)
	}
}

func TestAListOfEmptyReplicasIsRefusedCheaply(t *testing.T) {
	observe := observer(t)
	reply := `{"count": 1, "replicas": [` + strings.Repeat("{},", 1<<20) + `{}]}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := observe(reply)
	runtime.ReadMemStats(&after)
	if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || used > 64 {
		t.Errorf("got %v after %d MiB", err, used)
	}
}

func TestADamagedReplyLowersNoCount(t *testing.T) {
	observe := observer(t)
	// This is what hpad-target-systemd prints, with the optional fields added to its first replica.
	const whole = `{"count": 3, "unreadyFirst": true, "version": "7", "replicas": [
		{"id": "worker@1", "state": "running", "ready": true, "name": "one", "addresses": ["127.0.0.1:80"],
			"started": "2026-03-01T12:00:00Z", "requests": {"web": {"cpu": "100m"}}},
		{"id": "worker@2", "state": "running", "ready": true}, {"id": "worker@3", "state": "pending", "ready": false}]}`
	if _, err := observe(whole); err != nil {
		t.Fatal(err)
	}
	seeded.Check(t, func(t *rapid.T) {
		damage := seeded.DamageJSON(t, []byte(whole))
		if state, err := observe(string(damage.Reply)); err == nil && (state.Count != 3 || len(state.Replicas) != 3) {
			t.Fatalf("%s: got %+v", damage, state)
		}
	})
}
