//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/targets"
)

// failDeployment fails that of the job's current version, as an operator would.
func (j *job) failDeployment() {
	j.t.Helper()
	_, _, err := j.nomad.API.Deployments().Fail(j.deploymentID(), nil)
	lab.Must(j.t, err)
}

// awaitHold waits for the agent to want a count, and to hold the job's version all the same.
func (a *agent) awaitHold(j *job, change string) {
	a.t.Helper()
	before := j.spec()
	a.awaitOutput("get", "FailedRelease", "a revert or a new release is needed")
	a.awaitDeferredAt(j, j.scaleStatus().Desired, change)
	equal(a.t, "the job", j.spec(), before)
}

func TestARejectedCanaryIsNotRolledOutByAScale(t *testing.T) {
	t.Parallel()
	// A forced collection would reach into other tests' jobs.
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	j, q := newJob(t, nomad), newQueue(t, "30")
	j.submit(release(1, 2, canaryUpdate))
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	j.submit(release(2, 2, canaryUpdate))
	j.failDeployment()
	awaitEqual(t, "the deployment to be collected", func() bool {
		lab.Must(t, nomad.API.System().GarbageCollect())
		return j.deploymentStatus() != api.DeploymentStatusFailed
	}, true)

	token := nomad.NewToken(t, lab.LeastCapabilities)
	a := startAgent(t, append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID), j.policy(queueMetric), "--prometheus", q.URL)
	a.awaitHold(j, "2 to 3")
	a.awaitOutput("describe", "version 1 failed", "nomad job revert JOB 0")
	q.set("10")
	a.awaitHold(j, "2 to 1")

	nomad.Run(t, "job", "revert", "-detach", j.name, "0")
	a.awaitReady(1)
	mentions(t, nomad.Run(t, "job", "inspect", j.name), `"release": "1"`)
}

func TestARolloutThatTimedOutInAnotherGroupHoldsUntilANewRelease(t *testing.T) {
	t.Parallel()
	j, health := newJob(t, lab.SharedNomad(t)), newClinic(t)
	withMail := func(number int, update string) string {
		mail := release(number, 2, update+health.service("nomad"))
		return release(1, 1, quickUpdate) + "\n" + strings.Replace(mail, `"web"`, `"mail"`, 1)
	}
	j.submit(withMail(1, quickUpdate))
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	health.sicken(0)
	health.sicken(1)
	j.submit(withMail(2, "update {\nmin_healthy_time = \"0s\"\nhealthy_deadline = \"4s\"\nprogress_deadline = \"5s\"\n}\nreschedule {\ndelay = \"1h\"\nmax_delay = \"1h\"\n}\n"))
	j.awaitDeployment(api.DeploymentStatusFailed)
	// A version that changes only a count holds the same release.
	j.nomad.Run(t, "job", "scale", "-detach", j.name, "mail", "3")
	j.awaitDeployment(api.DeploymentStatusFailed)

	a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 2\n"+steadyMemory))
	a.awaitHold(j, "1 to 2")
	health.cure()
	j.submit(withMail(3, quickUpdate))
	a.awaitReady(2)
}

func TestAReleaseThatFailsAfterItWasObservedIsNotScaled(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	j.submit(bypassGroup("", "1"))
	j.awaitDeployment(api.DeploymentStatusRunning)
	target := nomadTarget(t, j.nomad.Address, j.name)
	state := observe(t, target)
	j.failDeployment()

	_, err := target.Scale(t.Context(), targets.Request{Count: 2, Version: state.Version})
	if !errors.Is(err, targets.ErrBusy) {
		t.Fatalf("got %v, want it to be busy", err)
	}
	mentions(t, err.Error(), "version 0 failed", "run a new release")
}

func TestAFailedDeploymentOfASoundReleaseHoldsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		update string
		fail   func(*job)
	}{
		"a scale": {"", func(j *job) {
			j.nomad.Run(j.t, "job", "scale", "-detach", j.name, "web", "2")
			j.failDeployment()
		}},
		"a release that was reverted by itself": {"auto_revert = true", func(j *job) {
			j.submit(bypassGroup("auto_revert = true", "2"))
			j.failDeployment()
			j.endDeployment()
		}},
		"a revert": {"", func(j *job) {
			lab.RequireNomad(j.t, "1.9.0", "diff between any two versions")
			j.submit(bypassGroup("", "2"))
			j.failDeployment()
			j.nomad.Run(j.t, "job", "revert", "-detach", j.name, "0")
			j.failDeployment()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, lab.SharedNomad(t))
			j.submit(bypassGroup(c.update, "1"))
			j.endDeployment()
			c.fail(j)
			a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 3\n"+steadyMemory))
			a.awaitCount(3)
			equal(t, "warnings", a.linesWith("FailedRelease"), 0)
		})
	}
}
