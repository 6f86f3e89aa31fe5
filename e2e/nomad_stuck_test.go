//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
)

// crampedJob has a group named mail beside web. The one node has room for only one replica of it.
func crampedJob(t *testing.T, nomad *lab.Nomad, update string) *job {
	t.Helper()
	j := newJob(t, nomad)
	mail := strings.Replace(release(1, 1, update+"constraint { distinct_hosts = true }\n"), `"web"`, `"mail"`, 1)
	j.submit(release(1, 2, update) + "\n" + mail)
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	return j
}

// outgrow has a person ask for a replica of mail that cannot be placed, and give up on the deployment.
func (j *job) outgrow() {
	j.t.Helper()
	j.nomad.Run(j.t, "job", "scale", "-detach", j.name, "mail", "2")
	j.failDeployment()
}

func (j *job) current() *api.Job {
	j.t.Helper()
	current, _, err := j.nomad.API.Jobs().Info(j.name, nil)
	lab.Must(j.t, err)
	return current
}

func TestScalesGetPastOurOwnStuckDeployment(t *testing.T) {
	t.Parallel()
	j, q := crampedJob(t, lab.SharedNomad(t), "update {\nmin_healthy_time = \"0s\"\nauto_revert = true\ncanary = 1\n}\n"), newQueue(t, "30")
	j.outgrow()
	before := j.allocationIDs()
	first := startAgent(t, j.nomad.Env(), j.policy(queueMetric), "--prometheus", q.URL)
	first.awaitReady(3)
	lab.Must(t, first.Stop(syscall.SIGTERM))

	// This one has only Nomad's records to go by.
	q.set("40")
	second := startAgent(t, j.nomad.Env(), j.policy(queueMetric), "--prometheus", q.URL)
	second.awaitReady(4)
	q.set("20")
	second.awaitReady(2)
	second.awaitSyncs(3)

	after := j.allocationIDs()
	slices.Sort(before)
	slices.Sort(after)
	equal(t, "the allocations", fmt.Sprint(after), fmt.Sprint(before))
	equal(t, "the job is stable", *j.current().Stable, true)
	equal(t, "the version, after four scales and no revert", *j.current().Version, 4)
	equal(t, "lines about a reset", second.linesWith("reset the count"), 0)
}

func TestAScaleUpGetsPastAnUnreadyReplica(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.10.0", "variables in a check's path after a scale")
	health, q := newClinic(t), newQueue(t, "10")
	j := runJob(t, lab.SharedNomad(t), quickUpdate+workloadTask+health.service("nomad"))
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	a := startAgent(t, j.nomad.Env(), j.policy(queueMetric), "--prometheus", q.URL)
	health.sicken(0)
	a.awaitReadiness("false")
	q.set("20")
	a.awaitReadiness("false true")
	q.set("30")
	a.awaitReadiness("false true true")
}

// A release that was deployed at 0 is not stable, so its deployment is cancelled instead of failed.
func TestAScaleDownGetsPastTheStuckDeploymentOfAWake(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	j.submit(release(1, 0, quickUpdate+"constraint { distinct_hosts = true }\n"))
	a := startAgent(t, j.nomad.Env(), j.policy(steadyMemory))
	a.awaitOutput("pause web --replicas 3")
	a.awaitCount(3)
	a.awaitOutput("pause web --replicas 2")
	a.awaitCount(2)
	mentions(t, j.nomad.Run(t, "job", "deployments", j.name), "cancelled")
	equal(t, "it looks like a deploy's reset", observe(t, nomadTarget(t, j.nomad.Address, j.name)).Deploy != nil, false)
}

func TestTheLeastTokenOpensNoDeploymentThatWouldStick(t *testing.T) {
	t.Parallel()
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	j, q := crampedJob(t, nomad, quickUpdate), newQueue(t, "10")
	j.outgrow()
	token := nomad.NewToken(t, lab.LeastCapabilities)
	// Like a workload identity on an older Nomad, this token cannot read its own ACL policies.
	address := behindProxy(t, nomad.Address, func(r *http.Request) { r.URL.Path = strings.Replace(r.URL.Path, "/v1/acl/", "/v1/missing/", 1) })
	a := startAgent(t, []string{"NOMAD_ADDR=" + address, "NOMAD_TOKEN=" + token.SecretID}, j.policy(queueMetric), "--prometheus", q.URL)
	a.awaitLog("cannot check the agent's rights")
	a.awaitDeferredAt(j, 2, "2 to 1")
	a.awaitOutput("get", "DeploymentBlocked", `group "mail"`, "progress deadline, 10m0s later", "make room", "submit-job")

	q.set("30")
	a.awaitReady(3)
	q.set("40")
	a.awaitDeferredAt(j, 3, "3 to 4")
	a.awaitOutput("get", "DeploymentBlocked", "cannot end", `group "mail"`, "distinct_hosts", "its progress deadline is 20", "submit-job")

	capability := `, "fail-deployment"`
	if lab.NomadIsBefore(t, "1.11.2") {
		capability = `, "submit-job"`
	}
	nomad.Allow(t, lab.LeastCapabilities+capability)
	a.awaitReady(4)
}

func TestAPersonsStuckDeploymentIsLeftAlone(t *testing.T) {
	t.Parallel()
	j := crampedJob(t, lab.SharedNomad(t), quickUpdate)
	j.nomad.Run(t, "job", "scale", "-detach", j.name, "mail", "2")
	id := j.deploymentID()
	a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 3\n"+steadyMemory))
	a.awaitOutput("get", "DeploymentBlocked", `group "mail"`)
	a.awaitDeferredAt(j, 2, "2 to 3")
	equal(t, "the open deployment", j.deploymentID(), id)
}

func TestBypassingCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	j, q := crampedJob(t, lab.SharedNomad(t), quickUpdate), newQueue(t, "30")
	j.outgrow()
	a := startAgent(t, append(j.nomad.Env(), "HPAD_NOMAD__BYPASS_DEPLOYMENTS=false"), j.policy(queueMetric), "--prometheus", q.URL)
	a.awaitCount(3)
	q.set("40")
	a.awaitOutput("get", "DeploymentBlocked", "cannot end", "bypass_deployments = false")
	a.awaitDeferredAt(j, 3, "3 to 4")
}

// Nomad places nothing more for a version whose deployment has failed.
func TestAReplicaIsPlacedWhenRoomComesAfterTheDeadline(t *testing.T) {
	t.Parallel()
	nomad := lab.OwnNomad(t, lab.NomadOptions{})
	const hasty = "update {\nmin_healthy_time = \"0s\"\nhealthy_deadline = \"9s\"\nprogress_deadline = \"10s\"\n}\n"
	// The node has room for three of these.
	large := strings.NewReplacer("memory = 100", "memory = 60000", "memory_max = 1000", "").Replace(workloadTask)
	other, j := runJob(t, nomad, "count = 2\n"+noDeployments+large), runJob(t, nomad, hasty+large)
	awaitEqual(t, "the other job's replicas", other.running, 2)
	j.awaitDeployment(api.DeploymentStatusSuccessful)
	a := startAgent(t, nomad.Env(), j.policy("min_replicas = 2\n"+steadyMemory))
	awaitEqual(t, "a deployment has failed", func() bool { return strings.Contains(nomad.Run(t, "job", "deployments", j.name), "failed") }, true)

	nomad.Run(t, "job", "stop", "-detach", other.name)
	a.awaitReady(2)
}
