//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
)

// deployed is an agent that can raise a count only by restoring it: its metric wants 4, and its policy forbids each step.
type deployed struct {
	*agent
	trace recording
}

func watchDeploys(t *testing.T, env []string, policyWith func(more string) string, more string) deployed {
	t.Helper()
	text := withNoStepUp(policyWith(constantQueue(40) + "\n" + more))
	trace := newRecording(t)
	return deployed{startAgent(t, env, text, "--prometheus", lab.OwnPrometheus(t, "").URL, "--state-dir", lab.Dir(t), trace.flag()), trace}
}

// awaitRest waits until the target has had the count for some syncs, with nothing deferred or restored.
func (d deployed) awaitRest(count int) {
	d.t.Helper()
	d.awaitReady(count)
	s := d.awaitSyncs(4) // Compose's work echoes for 2 s
	equal(d.t, "the count at rest", fmt.Sprint(*s.CurrentReplicas, *s.DesiredReplicas), fmt.Sprint(count, count))
}

// checkReplay finds each restore again in the trace.
func (d deployed) checkReplay(restores int) {
	d.t.Helper()
	out, err := lab.Output(nil, "hpad", "replay", filepath.Join(d.trace.dir, "default.web.jsonl"), "-o", "json")
	lab.Must(d.t, err)
	if got := strings.Count(out, "so it goes back to"); got < restores {
		d.t.Errorf("the replay has %d restores, want %d", got, restores)
	}
}

// release is a job's body. Releases differ in their number.
func release(number, count int, update string) string {
	return fmt.Sprintf("group \"web\" {\ncount = %d\nmeta { release = %d }\n%s%s}", count, number, update, workloadTask)
}

func (j *job) awaitDeployment(status string) {
	j.t.Helper()
	lab.Await(j.t, "a deployment that is "+status, func() error {
		options := &api.QueryOptions{Namespace: j.namespace}
		spec, _, err := j.nomad.API.Jobs().Info(j.name, options)
		lab.Must(j.t, err)
		d, _, err := j.nomad.API.Jobs().LatestDeployment(j.name, options)
		if d == nil || d.JobVersion != *spec.Version || d.Status != status {
			return fmt.Errorf("got %+v: %w", d, err)
		}
		return nil
	})
}

func (j *job) deploymentID() string {
	j.t.Helper()
	j.awaitDeployment(api.DeploymentStatusRunning)
	d, _, err := j.nomad.API.Jobs().LatestDeployment(j.name, nil)
	lab.Must(j.t, err)
	return d.ID
}

const canaryUpdate = "update {\ncanary = 1\nmin_healthy_time = \"0s\"\n}\n"

func TestANomadDeployIsRestoredAfterItsRollout(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	j.submit(release(1, 3, canaryUpdate))
	d := watchDeploys(t, j.nomad.Env(), j.policy, "")
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	d.awaitRest(3)

	// The reset comes while no agent runs, and its rollout waits for a promotion.
	_ = d.Stop(syscall.SIGKILL)
	j.submit(release(2, 1, canaryUpdate))
	id := j.deploymentID()
	d.Restart(t)
	d.awaitOutput("describe", "CountKept", "RestorePending", "reset the count from 3,", "deployment "+id[:8], "-preserve-counts")
	lab.Await(t, "the promotion", func() error { _, _, err := j.nomad.API.Deployments().PromoteAll(id, nil); return err })
	d.awaitRest(3)
	d.awaitOutput("events", "New size: 3, from 1", "a deploy reset the count from 3")
	equal(t, "the writes", d.trace.writes(time.Time{}), "1>3")
	d.checkReplay(1)
}

func TestOnlyADeployIsRestoredOnNomad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy string
		lower  func(*job, deployed)
	}{
		"a scale by hand": {lower: func(j *job, _ deployed) { j.nomad.Run(j.t, "job", "scale", "-detach", j.name, "web", "1") }},
		"turned off":      {"restore_after_deploy = false", func(j *job, _ deployed) { j.submit(release(2, 1, quickUpdate)) }},
		"paused": {lower: func(j *job, d deployed) {
			d.awaitOutput("pause web")
			j.submit(release(2, 1, quickUpdate))
			d.awaitReady(1)
			d.awaitOutput("resume web")
		}},
		"a stop while no agent runs": {lower: func(j *job, d deployed) {
			_ = d.Stop(syscall.SIGKILL)
			j.nomad.Run(j.t, "job", "stop", "-detach", j.name)
			j.submit(release(1, 1, quickUpdate))
			d.Restart(j.t)
		}},
		"a failed rollout": {lower: func(j *job, d deployed) {
			j.submit(release(2, 1, canaryUpdate))
			d.awaitCondition("RestorePending")
			j.nomad.Run(j.t, "deployment", "fail", "-detach", j.deploymentID())
			d.await("the restore to be given up", func(s status.Status) bool { return *s.DesiredReplicas == 1 })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, lab.SharedNomad(t))
			j.submit(release(1, 2, quickUpdate))
			d := watchDeploys(t, j.nomad.Env(), j.policy, c.policy)
			j.awaitDeployment(api.DeploymentStatusSuccessful)
			d.awaitSyncs(2)
			c.lower(j, d)
			d.awaitCount(1)
			equal(t, "the desired count", *d.awaitSyncs(3).DesiredReplicas, 1)
			equal(t, "the writes", d.trace.writes(time.Time{}), "")
		})
	}
}

func TestAReconcilerIsAnsweredOnceAMinute(t *testing.T) {
	t.Parallel()
	for name, writeBack := range map[string]func(*job){
		"that deploys": func(j *job) { j.submit(release(1, 1, noDeployments)) },
		"that scales":  func(j *job) { j.nomad.Run(j.t, "job", "scale", "-detach", j.name, "web", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, lab.SharedNomad(t))
			j.submit(release(1, 1, noDeployments))
			a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 2\n"+steadyMemory))
			var scales []time.Time
			for len(scales) < 3 {
				awaitEqual(t, "hpad's next scale", func() int { return j.scaleStatus().Desired }, 2)
				a.awaitSyncs(1)
				scales = append(scales, time.Unix(0, int64(j.scaleStatus().Events[0].Time)))
				writeBack(j)
				if len(scales) == 2 {
					a.awaitOutput("describe", "ScaleDeferred", "CountKept", "RepeatedResets", "GitOps")
				}
			}
			// The minute runs from the start of a sync, which on a busy host is well before its write.
			if pause := scales[2].Sub(scales[1]); pause < 45*time.Second {
				t.Errorf("the third scale came %s after the second, want about a minute", pause)
			}
		})
	}
}

func TestTheNomadRecipeKeepsTheCount(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	j.submit(release(1, 3, quickUpdate))
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	dir := filepath.Dir(lab.Write(t, lab.Dir(t), "shop.nomad.hcl", j.text(release(2, 1, quickUpdate))))
	_, err := lab.Output(j.nomad.Env(), "sh", "-ec", "cd "+dir+"\n"+example(t, "guides/deploys.md", "sh nomad"))
	lab.Must(t, err)
	equal(t, "the count", j.scaleStatus().Desired, 3)
	mentions(t, j.nomad.Run(t, "job", "inspect", j.name), `"release": "2"`)
}

func composeRelease(number int) string {
	return idleService + fmt.Sprintf("    environment: {RELEASE: %d}\n", number)
}

// releases lists those of the running containers, as "1 1 2".
func (p *project) releases() string {
	p.t.Helper()
	var releases []string
	for _, name := range p.containers() {
		releases = append(releases, p.shellInContainer(name, "echo $RELEASE"))
	}
	slices.Sort(releases)
	return strings.Join(releases, " ")
}

func TestAComposeDeployIsRestoredWithTheNewRelease(t *testing.T) {
	t.Parallel()
	p := newProject(t, composeRelease(1))
	p.compose("up", "--detach", "--scale", "web=4")
	d := watchDeploys(t, p.docker.Env(), p.policy, "")
	restores := func() string { return d.trace.writes(time.Time{}) }
	d.awaitRest(4)

	p.write(composeRelease(2))
	p.compose("up", "--detach")
	awaitEqual(t, "the restores", restores, "1>4")
	equal(t, "the releases", p.releases(), "2 2 2 2")

	// Only the count changes in the file, while no agent runs.
	d.awaitRest(4)
	_ = d.Stop(syscall.SIGKILL)
	p.write(composeRelease(2) + "    deploy: {replicas: 2}\n")
	p.compose("up", "--detach")
	d.Restart(t)
	awaitEqual(t, "the restores", restores, "1>4 2>4")
	d.awaitOutput("events", "a deploy reset the count from 4", "--scale web=COUNT", "hpad pause")
	d.checkReplay(2)
}

func TestASlowComposeDeployThatHalvesTheCountIsRestored(t *testing.T) {
	t.Parallel()
	// The old containers outlast some syncs, beside the new one.
	slow := func(number int) string {
		return strings.Replace(composeRelease(number), "trap exit", "trap 'sleep 3; exit'", 1)
	}
	p := newProject(t, slow(1))
	p.compose("up", "--detach", "--scale", "web=2")
	d := watchDeploys(t, p.docker.Env(), p.policy, "")
	d.awaitRest(2)
	p.write(slow(2))
	p.compose("up", "--detach")
	awaitEqual(t, "the restores", func() string { return d.trace.writes(time.Time{}) }, "1>2")

	// This release never turns healthy.
	lab.Must(t, d.Stop(syscall.SIGTERM))
	p.write(composeRelease(3) + "    healthcheck: {test: exit 1, interval: 1s, retries: 1}\n")
	if _, err := p.tryCompose("up", "--wait"); err == nil {
		t.Fatal("the deploy did not fail")
	}
	d.Restart(t)
	equal(t, "the count after a failed deploy", *d.awaitSyncs(5).CurrentReplicas, 1)
}

func TestOnlyADeployIsRestoredOnCompose(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		commands string
		left     int
	}{"down": {"down; up -d", 1}, "stop": {"stop; up -d", 1}, "another count": {"up -d --scale web=2", 2}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, idleService)
			p.compose("up", "--detach", "--scale", "web=3")
			d := watchDeploys(t, p.docker.Env(), p.policy, "")
			d.awaitRest(3)
			// So that the agent cannot see the service while it is stopped.
			lab.Must(t, d.Stop(syscall.SIGTERM))
			for command := range strings.SplitSeq(c.commands, ";") {
				p.compose(strings.Fields(command)...)
			}
			d.Restart(t)
			d.awaitRest(c.left)
			equal(t, "the writes", d.trace.writes(time.Time{}), "")
		})
	}
}

func TestTheComposeRecipeKeepsTheCount(t *testing.T) {
	t.Parallel()
	p := newProject(t, composeRelease(1))
	a := startAgent(t, p.docker.Env(), p.policy(neverShrinks))
	deploy := func() {
		script := strings.Replace(example(t, "guides/deploys.md", "sh compose"), "docker compose", "docker-compose -p "+p.name+" -f "+p.file, 1)
		_, err := lab.Output(append(p.docker.Env(), "HPAD_ADDR="+a.client.Address), "sh", "-ec", script)
		lab.Must(t, err)
	}
	deploy()
	equal(t, "the first deploy", p.releases(), "1")
	p.compose("up", "--detach", "--scale", "web=3")
	p.write(composeRelease(2))
	deploy()
	equal(t, "the second", p.releases(), "2 2 2")
}

// double begins a rollout as docker-rollout does, and returns the old containers.
func (p *project) double(text string) []string {
	p.t.Helper()
	old := p.containers()
	p.write(text)
	p.compose("up", "--detach", "--no-recreate", "--scale", fmt.Sprint("web=", 2*len(old)))
	return old
}

func TestAnotherToolsRolloutIsWaitedFor(t *testing.T) {
	t.Parallel()
	const three = "    scale: 3\n"
	p := upProject(t, composeRelease(1)+three)
	d := watchDeploys(t, p.docker.Env(), p.policy, "")
	d.awaitRest(3)

	old := p.double(composeRelease(2) + three)
	d.awaitOutput("describe", "ScaleDeferred", "waiting to scale from 6 to 4", "the replicas mix images or settings")
	p.docker.Run(t, append([]string{"stop"}, old...)...)
	d.awaitSyncs(3)
	p.docker.Run(t, append([]string{"rm"}, old...)...)
	d.awaitRest(3)
	equal(t, "the writes", d.trace.writes(time.Time{}), "")
}

func TestAMixThatLastsIsScaledWithTheNewestRelease(t *testing.T) {
	t.Parallel()
	p, q := newProject(t, ""), newQueue(t, "20")
	// Only the image differs, as after a pull.
	text := strings.Replace(idleService, "IMAGE", p.name, 1)
	p.write(text)
	p.docker.Import(t, p.name)
	p.compose("up", "--detach")
	p.docker.Import(t, p.name)
	p.double(text)
	a := startAgent(t, append(p.docker.Env(), "HPAD_DOCKER__ROLLOUT_WAIT=3s"), p.policy(queueMetric), "--prometheus", q.URL)
	a.awaitOutput("describe", "MixedReleases")

	q.set("30")
	a.awaitReady(3)
	equal(t, "the clone's image", p.inspect(3, "{{.Image}}"), p.inspect(2, "{{.Image}}"))
	q.set("20")
	p.awaitOnly("2 3")
	a.await("the note to go", func(s status.Status) bool { return len(s.Hpad.Notes) == 0 })
	a.awaitCondition(scaler.ValidMetricFound)
}
