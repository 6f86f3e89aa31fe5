//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

// slowRelease takes 4 s to exit, and leaves a file named stopping when that begins.
func slowRelease(number int) string {
	return strings.Replace(composeRelease(number), "trap exit", "trap 'touch /control/stopping; sleep 4; exit'", 1) + "    volumes: ['CONTROL:/control']\n"
}

// gatedDatabase is healthy once the control folder has a file of the release's name.
func gatedDatabase(release string) string {
	return strings.Replace(strings.TrimPrefix(checkedRelease(release), "services:\n"), "web", "db", 1)
}

func (p *project) awaitFile(name string) {
	p.t.Helper()
	lab.Await(p.t, "the file "+name, func() error { return os.Remove(filepath.Join(p.dir, name)) })
}

func TestComposeUpSucceedsWhileAReplicaStops(t *testing.T) {
	t.Parallel()
	for name, release := range map[string]int{"with no change": 1, "with a new release": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, slowRelease(1))
			p.compose("up", "--detach", "--scale", "web=4")
			p.service("web").scale(1)
			p.awaitFile("stopping")
			p.write(slowRelease(release))
			p.compose("up", "--detach", "--wait")
			p.awaitOnly("1")
			equal(t, "the releases", p.releases(), fmt.Sprint(release))
		})
	}
}

func TestTheReplicaThatComposeKeptStartsAgain(t *testing.T) {
	t.Parallel()
	lab.SkipOn(t, lab.Podman, "Compose fails to start a container that is stopping, which Docker shows as running")
	p := newProject(t, slowToStop+"    healthcheck: {test: 'test ! -e /control/sick-$$HOSTNAME', interval: 500ms, retries: 1}\n")
	p.compose("up", "--detach", "--scale", "web=2")
	diary, started := p.diary(1), p.inspect(1, "{{.State.StartedAt}}")
	lab.Write(t, p.dir, "sick-"+p.inspect(1, "{{.Config.Hostname}}"), "")
	s := p.service("web")
	awaitState(t, s, "running, running ready")
	s.scale(1)
	awaitEqual(t, "the stop to begin", diary, "hook signal")

	// Compose keeps the lowest number, which is the one that we are stopping.
	p.compose("up", "--detach", "--timeout", "0")
	lab.Write(t, p.dir, "go", "")
	awaitEqual(t, "another run", func() bool { return p.inspect(1, "{{.State.StartedAt}}") != started }, true)
	equal(t, "what runs", p.numbers(), "1")
}

func TestComposeUpSucceedsWhileAReplicaIsAdded(t *testing.T) {
	t.Parallel()
	hooked := func(number int) string {
		return composeRelease(number) + "    volumes: ['CONTROL:/control']\n    post_start: [{command: [sh, -c, 'rm /control/slow && sleep 999; true']}]\n"
	}
	p := upProject(t, hooked(1))
	lab.Write(t, p.dir, "slow", "")
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 2\n"+steadyMemory))
	awaitEqual(t, "the clone's hook", func() bool {
		_, err := os.Stat(filepath.Join(p.dir, "slow"))
		return err != nil
	}, true)
	p.write(hooked(2))
	p.compose("up", "--detach", "--wait")
	a.awaitLog("scaled:")
	a.awaitReady(2)
	equal(t, "the releases", p.releases(), "2 2")
}

func TestAWorkerStaysAwakeWhileComposeWaitsForAnotherService(t *testing.T) {
	t.Parallel()
	slowToStart := func(release string) string {
		return idleService + strings.Replace(gatedDatabase(release), "retries: 1", "start_period: 10m", 1)
	}
	p := upProject(t, slowToStart("load"))
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 0\n"+constantQueue(0)), "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.awaitReady(0)

	p.write(slowToStart("second"))
	wait := p.inBackground("up", "--detach", "--wait")
	a.awaitCondition(scaler.ScaleDeferred, "may be waiting for "+p.name+"-db-1")
	a.awaitSyncs(4)
	lab.Write(t, p.dir, "second", "")
	wait()
	a.awaitReady(0)
}

func TestTheCountReturnsAfterACrashingReleaseIsRolledBack(t *testing.T) {
	t.Parallel()
	for _, restart := range []string{"no", "always"} {
		t.Run("restart: "+restart, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, checkedRelease("load"))
			p.compose("up", "--detach", "--scale", "web=4")
			d := watchDeploys(t, p.docker.Env(), p.policy, "")
			d.awaitRest(4)

			p.write(fmt.Sprintf("services: {web: {image: IMAGE, command: [sh, -c, 'sleep 1; exit 1'], restart: %q}}", restart))
			p.compose("up", "--detach")
			d.awaitCondition("RestorePending", "from 4", "never run well")
			d.awaitLog("from 4", "its restore waits")
			d.awaitNote("FailedRelease", "deploy a fix")
			d.awaitSyncs(3)

			p.write(checkedRelease("load"))
			p.compose("up", "--detach", "--wait")
			d.awaitReady(4)
			equal(t, "the releases", p.releases(), "load load load load")
		})
	}
}

func TestTheSwarmCountReturnsAfterTheReleaseBeforeIsDeployedAgain(t *testing.T) {
	t.Parallel()
	s := deployStack(t, gatedRelease("load")+"      replicas: 4\n")
	a := startAgent(t, s.Manager.Env(), withNoStepUp(s.policy(constantQueue(40))), "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.awaitReady(4)
	s.deploy("services:\n  web:\n    image: IMAGE\n    command: [sh, -c, 'exit 1']\n" + onManager)
	a.awaitCondition("RestorePending", "from 4", "deploy a fix")
	s.deploy(gatedRelease("load"))
	a.awaitReady(4)
}

func TestExitedReplicasAreReplacedUnlessTheServiceWasStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t, strings.Replace(checkedRelease("load"), "trap exit TERM;", "trap exit TERM; trap 'exit 7' USR2;", 1))
	p.compose("up", "--detach", "--wait", "--scale", "web=2")
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 2\n"+steadyMemory))
	crash := func(number int) {
		_, _ = lab.Output(p.docker.Env(), "docker", "exec", p.container(number), "sh", "-c", "kill -USR2 1")
	}
	a.awaitReady(2)

	crash(1)
	p.awaitOnly("2 3")
	a.awaitLog("ReplicaExited", p.container(1), "code 7")
	crash(2)
	crash(3)
	a.awaitLog("ReplicaExited", p.container(2))
	awaitEqual(t, "the running replicas", p.running, 2)
	a.awaitReady(2)

	p.compose("stop")
	p.docker.Run(t, "start", p.container(2))
	a.awaitNote("ReplicasDown", "a person seems to have left them so")
}

func TestACloneThatFailsBacksOffAndGivesItsExitCode(t *testing.T) {
	t.Parallel()
	p := upProject(t, `services:
  web:
    image: IMAGE
    command: [sh, -c, "test -e /control/broken && ! test -e /ran && { touch /ran; exit 7; }; trap exit TERM; touch /control/broken; sleep 9999 & wait"]
    volumes: ["CONTROL:/control"]
    restart: always
`)
	awaitEqual(t, "the first replica", func() string { return p.shellIn(1, "echo /control/b*") }, "/control/broken")
	s := p.service("web")
	_, err := s.tryScale(2)
	mentions(t, fmt.Sprint(err), "with code 7")
	failed := time.Now()
	if _, err = s.tryScale(2); time.Since(failed) < 9*time.Second {
		mustBeBusy(t, err, "with code 7", "the next try is at")
	}
}
