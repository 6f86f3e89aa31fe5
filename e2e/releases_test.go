//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/targets"
)

// checkedRelease is healthy while the control folder has a file of the release's name.
func checkedRelease(name string) string {
	return idleService + fmt.Sprintf(`    environment: {RELEASE: %s}
    volumes: ["CONTROL:/control"]
    healthcheck: {test: [CMD, test, -e, /control/%[1]s], interval: 500ms, retries: 1}
`, name)
}

func mustBeBusy(t *testing.T, err error, words ...string) {
	t.Helper()
	if !errors.Is(err, targets.ErrBusy) || !hasAll(err.Error(), words...) {
		t.Errorf("got %v, want busy with %q", err, words)
	}
}

func TestComposeKeepsAndClonesTheGoodOneOfTwoReleases(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]string{
		"unhealthy": checkedRelease("bad"),
		"crashing":  "services: {web: {image: IMAGE, command: [sh, -c, 'sleep 2; exit 1'], restart: always, environment: {RELEASE: bad}}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, q := upProject(t, checkedRelease("load")), newQueue(t, "20")
			p.double(bad)
			a := startAgent(t, append(p.docker.Env(), "HPAD_DOCKER__ROLLOUT_WAIT=1s"), p.policy(queueMetric), "--prometheus", q.URL)
			a.awaitNote("MixedReleases", p.container(1))
			q.set("30")
			p.awaitOnly("1 2 3")
			equal(t, "the clone's release", strings.Contains(p.inspect(3, "{{.Config.Env}}"), "RELEASE=load"), true)
			q.set("20")
			p.awaitOnly("1 3")
		})
	}
}

func TestComposeRestoresOnlyAReleaseThatHasProvedItself(t *testing.T) {
	t.Parallel()
	p := newProject(t, checkedRelease("load"))
	p.compose("up", "--detach", "--scale", "web=3")
	d := watchDeploys(t, p.docker.Env(), p.policy, "")
	d.awaitRest(3)

	p.write(strings.Replace(checkedRelease("second"), "retries: 1", "start_period: 10m", 1))
	p.compose("up", "--detach")
	d.awaitCondition("RestorePending", "until it has passed its health check")
	equal(t, "the releases while one starts", p.releases(), "second")

	p.write(checkedRelease("third"))
	p.compose("up", "--detach")
	d.awaitNote("FailedRelease", "deploy a fix")
	d.awaitSyncs(2)
	equal(t, "the releases while one fails", p.releases(), "third")

	p.write(checkedRelease("load"))
	p.compose("up", "--detach")
	d.awaitReady(3)
	equal(t, "the releases after the rollback", p.releases(), "load load load")
}

func TestComposeAddsToAnOverloadedReleaseWithNoStoredState(t *testing.T) {
	t.Parallel()
	p := newProject(t, checkedRelease("well"))
	lab.Write(t, p.dir, "well", "")
	p.compose("up", "--detach", "--wait")
	p.service("web").scale(2)
	p.shellIn(1, "rm /control/well")
	awaitEqual(t, "the engine to forget each check that passed", func() bool {
		const failures = "{{range .State.Health.Log}}{{.ExitCode}}{{end}}"
		return p.inspect(1, failures) == "11111" && p.inspect(2, failures) == "11111"
	}, true)
	_, err := p.service("web").tryScale(3)
	lab.Must(t, err)
}

// crashingService is a service whose replica crashes after 4 s if the control folder has a file of its host name.
const crashingService = `services:
  web:
    image: IMAGE
    command: [sh, -c, "trap exit TERM; test -e /control/$$HOSTNAME && { sleep 4; exit 1; }; sleep 9999 & wait"]
    volumes: ["CONTROL:/control"]
`

func TestComposeRemovesACrashingReplicaThatIsUp(t *testing.T) {
	t.Parallel()
	p := upProject(t, crashingService+"    restart: always\n    scale: 2\n")
	lab.Write(t, p.dir, p.inspect(1, "{{.Config.Hostname}}"), "")
	p.docker.Run(t, "restart", p.container(1))
	s := p.service("web")
	awaitEqual(t, "a run after a crash", func() string { return p.inspect(1, `{{.State.Status}} {{ne (print .RestartCount) "0"}}`) }, "running true")
	s.scale(1)
	p.awaitOnly("2")
}

func TestASwarmScaleDownKeepsTheHealthyTasksOfEachNode(t *testing.T) {
	t.Parallel()
	// No task on the worker gets healthy until the test says so.
	s := deployStack(t, idleService+`    hostname: "{{.Node.Hostname}}"
    volumes: ["CONTROL:/control"]
    healthcheck: {test: 'test $$HOSTNAME = manager -o -e /control/well', interval: 500ms, start_period: 10m}
    deploy: {replicas: 4, placement: {max_replicas_per_node: 2}}
`)
	target := s.target()
	ready := func() (count int) {
		for _, replica := range observe(t, target).Replicas {
			if replica.Ready {
				count++
			}
		}
		return count
	}
	awaitEqual(t, "the tasks", s.running, 4)
	awaitEqual(t, "the healthy ones", ready, 2)
	mustBeBusy(t, s.tryScale(2), "would remove a healthy task", "does not run yet")

	lab.Must(t, s.tryScale(3))
	awaitEqual(t, "the tasks", s.running, 3)
	equal(t, "the healthy ones", ready(), 2)
	mustBeBusy(t, s.tryScale(2), "would remove a healthy task")

	lab.Write(t, s.dir, "well", "")
	awaitEqual(t, "the healthy ones", ready, 3)
	lab.Must(t, s.tryScale(2))
}

func TestSwarmKeepsAHealthyTaskOverOneThatCrashes(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	lab.Write(t, s.dir, "slot1", "")
	s.deploy(crashingService + "    hostname: 'slot{{.Task.Slot}}'\n" + onManager + "      replicas: 2\n      restart_policy: {delay: 1s}\n")
	target := s.target()
	var healthy string
	// Whenever it is up, the crashing task has the lower slot, and Swarm would keep it.
	lab.Await(t, "a crashing task that is up", func() error {
		state := observe(t, target)
		if state.Unsafe == nil || state.Busy != "" || !strings.Contains(state.Unsafe.Why, "has crashed") {
			return fmt.Errorf("the state is %+v", state)
		}
		healthy = state.Replicas[len(state.Replicas)-1].Name
		return nil
	})
	lab.Await(t, "a moment at which the scale is safe", func() error {
		_, err := target.Scale(t.Context(), targets.Request{Count: 1, Version: observe(t, target).Version})
		return err
	})
	equal(t, "the task that is left", awaitState(t, target, "running ready").Replicas[0].Name, healthy)
}

func TestAFailedSwarmReleaseIsNotScaledWithNoStoredState(t *testing.T) {
	t.Parallel()
	for action, status := range map[string]string{"continue": "completed", "pause": "paused"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			s := deployStack(t, idleStack+"      update_config: {monitor: 1s, failure_action: "+action+"}\n      rollback_config: {monitor: 1s}\n")
			awaitState(t, s.target(), "running ready")
			s.Manager.Run(t, "service", "update", "--detach", "--entrypoint", "missing", s.web)
			s.awaitUpdate(status)

			a := startAgent(t, s.Manager.Env(), s.policy("min_replicas = 2\n"+steadyMemory))
			a.awaitCondition("ScaleDeferred", "docker service rollback "+s.web)
			equal(t, "the count", s.inspect(swarmCount), "1")
			s.Manager.Run(t, "service", "rollback", "--detach", s.web)
			a.awaitReady(2)
		})
	}
}
