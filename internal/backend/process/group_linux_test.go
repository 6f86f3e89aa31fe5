package process

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestAGuardStopsAGroupThatTheAgentDiedBeforeNaming(t *testing.T) {
	config := Config{Command: []string{"sh", "-c", "sleep 999 & wait"}}
	config.SetDefaults()
	orphan := newGroup(&config)
	if err := errors.Join(orphan.startGuard(nil), orphan.startCommand(0, 0, os.Stderr)); err != nil {
		t.Fatal(err)
	}
	defer orphan.stop()
	other, err := startGroup(&config, 0, 0, os.Stderr, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer other.stop()

	_ = orphan.guardPipe.Close() // as the kernel does for an agent that is killed
	for deadline := time.Now().Add(30 * time.Second); orphan.hasProcesses(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the group outlives the agent")
		}
	}
	if !other.hasProcesses() {
		t.Error("the guard has stopped another group too")
	}
}
