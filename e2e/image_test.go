//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

func TestTheImage(t *testing.T) {
	t.Parallel()
	docker := lab.SharedDocker(t)
	lab.Require(t, "make", "go")
	// -o takes the binary that `make e2e` has just built.
	_, err := lab.Output(docker.Env(), "make", "-C", "..", "-o", "image-binary", "image")
	lab.Must(t, err)

	t.Run("runs alone without root", func(t *testing.T) {
		id := docker.Run(t, "run", "--detach", "--network", "none", "--read-only", "--volume", "/var/lib/hpad",
			"--env", "HPAD_DOCKER__DISCOVER=true", "--health-interval", "1s", "hpad")
		defer docker.Run(t, "rm", "--force", "--volumes", id)
		inspect := func(format string) string { return docker.Run(t, "inspect", "--format", format, id) }
		awaitEqual(t, "the health", func() string { return inspect("{{.State.Health.Status}}") }, "healthy")
		equal(t, "the user", inspect("{{.Config.User}}"), "65532:65532")
		// The agent does not start on a folder that it cannot write to.
		log, err := lab.Output(docker.Env(), "sh", "-c", "docker logs "+id+" 2>&1")
		lab.Must(t, err)
		mentions(t, log, "state=/var/lib/hpad/state.db")
		docker.Run(t, "exec", id, "hpad", "token")
		docker.Run(t, "exec", "--user", "0", id, "hpad", "token")
		_, err = lab.Output(docker.Env(), "docker", "exec", "--user", "1000", id, "hpad", "token")
		mentions(t, fmt.Sprint(err), "only to the user 65532 and root")
		docker.Run(t, "stop", "--time", "60", id)
		equal(t, "the exit code", inspect("{{.State.ExitCode}}"), "0")
	})

	t.Run("scales its own project", func(t *testing.T) {
		docker.Run(t, "tag", lab.Image, "busybox")
		p := newProject(t, readFile(t, "../examples/beside/compose.yaml"))
		folder := filepath.Dir(p.file)
		lab.Must(t, os.Chown(folder, 1000, 1000)) // it is private, and someone else's
		p.shell = []string{"PWD=" + folder, "DOCKER_SOCKET=" + docker.Socket()}
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(p.compose("logs", "hpad"))
			}
		})
		p.compose("up", "--detach", "--wait")
		agent := p.name + "-hpad-1"
		awaitReplicas := func(numbers string) {
			awaitEqual(t, "the containers", func() string { return p.numbers("--all") }, agent+" "+numbers)
		}

		p.compose("exec", "--detach", "web", "sh", "-c", "touch /load; while test -e /load; do :; done")
		awaitReplicas("1 2 3")
		p.shellIn(1, "rm /load")
		awaitReplicas("1")

		p.compose("exec", "hpad", "hpad", "pause", "web", "--replicas", "2")
		awaitReplicas("1 2")
		p.compose("up", "--detach", "--wait", "--force-recreate", "--no-deps", "hpad")
		// The agent is healthy before it has found its policies.
		awaitEqual(t, "the pause", func() bool {
			described, _ := p.tryCompose("exec", "hpad", "hpad", "describe", "web")
			return strings.Contains(described, "Paused")
		}, true)

		// This comes down while hpad is adding replicas.
		p.compose("exec", "hpad", "hpad", "pause", "web", "--replicas", "6")
		awaitEqual(t, "the first clone", func() bool { return slices.Contains(p.containers("--all"), p.container(3)) }, true)
		p.compose("down", "--volumes")
		for _, list := range [][]string{{"ps", "--all"}, {"network", "ls"}, {"volume", "ls"}} {
			equal(t, "left in docker "+list[0], docker.Run(t, append(list, "--quiet", "--filter", "label=com.docker.compose.project="+p.name)...), "")
		}
	})
}
