//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

func TestAScaleDownSparesTheWorkersThatAreInAJob(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService)
	p.compose("up", "--detach", "--scale", "web=4")
	// One job waits for a program of its own, and the other computes a little.
	p.docker.Run(t, "exec", "--detach", p.container(3), "sleep", "9999")
	lab.Write(t, p.dir, "load", "200 0 0")
	p.docker.Run(t, "cp", p.dir, p.container(4)+":/control")
	p.docker.Run(t, "exec", "--detach", p.container(4), "workload", "/control")
	a := startAgent(t, p.docker.Env(), p.policy(constantQueue(20)), "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.awaitReady(2)
	equal(t, "the containers that stay", p.numbers(), "3 4")
	image := strings.TrimPrefix(p.inspect(3, "{{.Image}}"), "sha256:")[:12]
	a.awaitOutput("events", "removed "+p.container(1)+", "+p.container(2)+" (image "+image)
}
