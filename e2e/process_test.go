//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
)

// slowWorker returns the config of a process that drains until its folder has the file go, and what its copies have done.
func slowWorker(t *testing.T) (config, dir string, diary func() string) {
	t.Helper()
	dir = lab.Dir(t)
	const script = `trap 'echo signal >>diary; until test -e go; do sleep 0.1; done; echo end >>diary; exit' TERM; echo start >>diary; sleep 9999 & wait`
	config = lab.Write(t, dir, "hpad.yaml", fmt.Sprintf("process: {web: {stop_timeout: 5m, command: [sh, -c, %q]}}", script))
	return config, dir, func() string {
		text, _ := os.ReadFile(dir + "/diary")
		return strings.Join(strings.Fields(string(text)), " ")
	}
}

func TestADryRunStartsNoProcess(t *testing.T) {
	t.Parallel()
	config, _, diary := slowWorker(t)
	metrics := strings.Replace(constantQueue(30), "average_value", "value", 1) + "\n" + steadyMemory
	a := startAgent(t, nil, policy("Process", "web", metrics), "-c", config, "--prometheus", lab.OwnPrometheus(t, "").URL, "--dry-run")
	a.await("a decision", func(s status.Status) bool { return s.DesiredReplicas != nil && *s.DesiredReplicas == 3 })
	a.awaitOutput("describe", "a dry run starts no copy")
	a.awaitSyncs(2)
	equal(t, "what ran", diary(), "")
}

func TestNoProcessStartsBesideAKilledAgentsCopy(t *testing.T) {
	t.Parallel()
	config, dir, diary := slowWorker(t)
	a := startAgent(t, nil, policy("Process", "web", steadyMemory), "-c", config)
	awaitEqual(t, "the copy", diary, "start")
	_ = a.Stop(syscall.SIGKILL)
	a.Restart(t)
	equal(t, "the new copy", a.awaitSyncs(2).Hpad.Replicas[0].State, scaler.Pending)
	lab.Write(t, dir, "go", "")
	awaitEqual(t, "the copies", diary, "start signal end start")
}
