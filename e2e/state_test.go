//go:build e2e

package e2e

import (
	"os"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

func TestAPauseOutlastsTheRemovalOfTheStateFolder(t *testing.T) {
	t.Parallel()
	a := startSurvivorIn(t, lab.Dir(t), nil, policy("Process", "web", steadyMemory), "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))
	a.awaitReady(1)
	lab.Await(t, "the removal", func() error { return os.RemoveAll(a.stateDir) })
	a.awaitOutput("pause web", "paused")
	a.crashAndRestart()
	a.awaitCondition(scaler.ScalingPaused)
}
