//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
	"hpad/targets"
)

// clinic answers the health check of each of a group's allocations, by its index.
type clinic struct {
	sick sync.Map
	port uint16
}

func newClinic(t *testing.T) *clinic {
	t.Helper()
	c := &clinic{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, sick := c.sick.Load(r.URL.Path); sick {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	c.port = netip.MustParseAddrPort(server.Listener.Addr().String()).Port()
	return c
}

func (c *clinic) sicken(index int) { c.sick.Store(fmt.Sprint("/", index), true) }
func (c *clinic) cure()            { c.sick.Clear() }

func (c *clinic) service(provider string) string {
	return fmt.Sprintf(`service {
  provider = %q
  address  = "127.0.0.1"
  port     = "%d"
  check {
    type     = "http"
    path     = "/${NOMAD_ALLOC_INDEX}"
    interval = "1s"
    timeout  = "1s"
  }
}
`, provider, c.port)
}

// awaitReadiness waits for the replicas to be as in "true false".
func (a *agent) awaitReadiness(want string) {
	a.t.Helper()
	a.await("the readiness "+want, func(s status.Status) bool {
		var got []string
		for _, replica := range s.Hpad.Replicas {
			got = append(got, fmt.Sprint(replica.Ready))
		}
		return strings.Join(got, " ") == want
	})
}

func TestANomadScaleDownWaitsUntilItKeepsTheReadyReplicas(t *testing.T) {
	t.Parallel()
	health, q := newClinic(t), newQueue(t, "30")
	j := runJob(t, lab.SharedNomad(t), "count = 3\n"+noDeployments+workloadTask+health.service("nomad"))
	a := startAgent(t, j.nomad.Env(), j.policy(queueMetric), "--prometheus", q.URL)
	a.awaitReady(3)
	health.sicken(1)
	a.awaitReadiness("true false true")
	q.set("20")
	a.awaitOutput("describe", "ScaleDeferred", "waiting to scale from 3 to 2", "would stop "+j.name+".web[2], which is ready, and keep "+j.name+".web[1]", "nomad alloc stop")
	equal(t, "the count", j.scaleStatus().Desired, 3)

	// This one keeps only a ready replica.
	q.set("10")
	a.awaitReady(1)
}

func TestANomadScaleDownWaitsForAFailedAllocation(t *testing.T) {
	t.Parallel()
	const slowReschedule = `restart {
  attempts = 0
  mode     = "fail"
}
reschedule {
  delay     = "1h"
  max_delay = "1h"
}
`
	j := runJob(t, lab.OwnNomad(t, lab.NomadOptions{}), "count = 2\n"+noDeployments+slowReschedule+workloadTask)
	target := nomadTarget(t, j.nomad.Address, j.name)
	before := awaitState(t, target, "running ready, running ready")
	failed := before.Replicas[1].ID
	j.nomad.Run(t, "alloc", "signal", "-s", "SIGKILL", failed)
	awaitEqual(t, "the failed allocations", j.failedAllocations, 1)

	// The job's index has not moved, so only another look at its allocations can stop this.
	_, err := target.Scale(t.Context(), targets.Request{Count: 1, Version: before.Version})
	if !errors.Is(err, targets.ErrBusy) {
		t.Fatalf("got %v, want it to be busy", err)
	}
	a := startAgent(t, j.nomad.Env(), j.policy(constantQueue(10)), "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.awaitDeferredAt(j, 2, "web[1], which has failed")

	// A drain leaves no ready replica to lose, but the failed one would still fill a count of 1.
	nodes, _, err := j.nomad.API.Nodes().List(nil)
	lab.Must(t, err)
	j.nomad.Run(t, "node", "drain", "-enable", "-force", "-detach", "-yes", nodes[0].ID)
	a.awaitDeferredAt(j, 2, "drop a replica that waits to be placed")
	j.nomad.Run(t, "node", "drain", "-disable", "-detach", "-yes", nodes[0].ID)
	awaitEqual(t, "the running replicas after the drain", j.running, 1)

	j.nomad.Run(t, "job", "eval", "-force-reschedule", "-detach", j.name)
	a.awaitReady(1)
	equal(t, "the count", j.scaleStatus().Desired, 1)
}

func (j *job) failedAllocations() int {
	j.t.Helper()
	summary, _, err := j.nomad.API.Jobs().Summary(j.name, nil)
	lab.Must(j.t, err)
	return summary.Summary["web"].Failed
}

func TestAZeroFromTheJobFileWakesAndAPersonsStays(t *testing.T) {
	t.Parallel()
	j, q := newJob(t, lab.SharedNomad(t)), newQueue(t, "10")
	j.submit(release(1, 0, quickUpdate))
	a := startAgent(t, j.nomad.Env(), j.policy("min_replicas = 0\n"+queueMetric+"\nactivation {}"), "--prometheus", q.URL)
	a.awaitReady(1)
	j.awaitDeployment(api.DeploymentStatusSuccessful)

	j.nomad.Run(t, "job", "scale", "-detach", j.name, "web", "0")
	a.awaitCondition(scaler.ScalingDisabled)
	j.nomad.Run(t, "job", "run", "-detach", "-preserve-counts", lab.Write(t, lab.Dir(t), "shop.nomad.hcl", j.text(release(2, 1, quickUpdate))))
	a.awaitSyncs(4)
	equal(t, "the count that a person set", j.scaleStatus().Desired, 0)
}

func TestConsulsChecksAreSeenThroughDeployments(t *testing.T) {
	t.Parallel()
	health, q := newClinic(t), newQueue(t, "10")
	// Nomad asks for a Consul of 1.8 unless the job says otherwise, and uses nothing of it here.
	const anyConsul = "constraint {\nattribute = \"${attr.consul.version}\"\noperator = \"is_set\"\n}\n"
	j := runJob(t, lab.OwnNomad(t, lab.NomadOptions{Consul: lab.OwnConsul(t)}), anyConsul+quickUpdate+workloadTask+health.service("consul"))
	a := startAgent(t, j.nomad.Env(), j.policy(queueMetric), "--prometheus", q.URL)
	a.awaitReady(1)
	a.awaitOutput("describe", "ApproximateReadiness", "readiness is approximate")

	health.sicken(1)
	q.set("20")
	awaitEqual(t, "the running replicas", j.running, 2)
	a.awaitSyncs(3)
	a.awaitReadiness("true false")
	health.cure()
	a.awaitReady(2)
}

// scaleOften has the agent change the count so many times, and leave it at 1 or 2.
func (a *agent) scaleOften(times int) {
	a.t.Helper()
	for range times {
		done := a.linesWith(" scaled:")
		a.awaitOutput(fmt.Sprint("pause web --replicas ", 2-done%2))
		awaitEqual(a.t, "the scales", func() int { return a.linesWith(" scaled:") }, done+1)
	}
}

func releasedJob(t *testing.T, nomad *lab.Nomad, releases int) *job {
	t.Helper()
	j := newJob(t, nomad)
	for number := range releases {
		j.submit(release(number, 1, noDeployments))
	}
	return j
}

func (j *job) oldestVersion() uint64 {
	j.t.Helper()
	versions, _, _, err := j.nomad.API.Jobs().Versions(j.name, false, nil)
	lab.Must(j.t, err)
	return *versions[len(versions)-1].Version
}

func TestTheLossOfARollbackIsWarnedOf(t *testing.T) {
	t.Parallel()
	j := releasedJob(t, lab.SharedNomad(t), 2)
	a := startAgent(t, append(j.nomad.Env(), "HPAD_NOMAD__TAG_RELEASES=0"), j.policy(steadyMemory))
	a.scaleOften(2)
	a.awaitSyncs(1)
	equal(t, "early warnings", a.linesWith("RollbackAtRisk"), 0)
	a.scaleOften(2)
	a.awaitOutput("describe", "RollbackAtRisk", "1 more will put the previous release, version 0, out of reach", "job_tracked_versions", "version tag")
	equal(t, "the oldest version", j.oldestVersion(), 0)
	a.scaleOften(1)
	equal(t, "the oldest version", j.oldestVersion(), 1)
}

// tags lists those of the job's versions, newest first, as "3:mine 0:hpad-release-0".
func (j *job) tags() string {
	j.t.Helper()
	versions, _, _, err := j.nomad.API.Jobs().Versions(j.name, false, &api.QueryOptions{Namespace: j.namespace})
	lab.Must(j.t, err)
	var tags []string
	for _, version := range versions {
		if version.VersionTag != nil {
			tags = append(tags, fmt.Sprintf("%d:%s", *version.Version, version.VersionTag.Name))
		}
	}
	return strings.Join(tags, " ")
}

func TestReleasesAreKeptOnceTheTokenAllowsIt(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.11.2", "capability tag-job-version")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	token := nomad.NewToken(t, lab.LeastCapabilities)
	j := releasedJob(t, nomad, 3)
	a := startAgent(t, append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID), j.policy(steadyMemory))
	a.scaleOften(3)
	a.awaitOutput("describe", "RollbackAtRisk", "the capability tag-job-version")

	nomad.Allow(t, lab.LeastCapabilities+`, "tag-job-version"`)
	a.scaleOften(7)
	equal(t, "warnings", a.linesWith("[WARN]", "RollbackAtRisk"), 1)
	equal(t, "the tags", j.tags(), "1:hpad-release-1 0:hpad-release-0")
	nomad.Run(t, "job", "revert", "-detach", j.name, "hpad-release-0")
	mentions(t, nomad.Run(t, "job", "inspect", j.name), `"release": "0"`)
}

func TestTagReleasesLimitsTheTags(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.9.0", "version tags")
	j := releasedJob(t, lab.SharedNomad(t), 3)
	a := startAgent(t, append(j.nomad.Env(), "HPAD_NOMAD__TAG_RELEASES=1"), j.policy(steadyMemory))
	a.scaleOften(1)
	equal(t, "the tags", j.tags(), "1:hpad-release-1")
	j.submit(release(3, 2, noDeployments))
	a.scaleOften(1)
	equal(t, "the tags after a release", j.tags(), "3:hpad-release-3")
}

// Nomad collects no job that has a tag.
func TestAStoppedJobWithAnEmbeddedPolicyLosesOurTags(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.9.0", "version tags")
	j := newJobInOwnNamespace(t)
	const embedded = "scaling {\nmin = 1\nmax = 4\npolicy {\nhpa {\nmin_replicas = 2\n" + steadyMemory + "\n}\n}\n}\n"
	j.submit(release(0, 1, noDeployments+embedded))
	j.submit(release(1, 1, noDeployments+embedded))
	settings := lab.Write(t, lab.Dir(t), "hpad.yaml", fmt.Sprintf("nomad: {namespaces: [%s]}", j.namespace))
	startAgentWith(t, append(j.nomad.Env(), "HPAD_NOMAD__DISCOVER=true"), "-c", settings).awaitCount(2)
	equal(t, "the tags", j.tags(), "0:hpad-release-0")
	j.nomad.Run(t, "job", "stop", "-detach", "-namespace", j.namespace, j.name)
	awaitEqual(t, "the tags of the stopped job", j.tags, "")
}

func TestScalesLeaveAUsersTagWhereItWas(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.9.0", "version tags")
	j := releasedJob(t, lab.SharedNomad(t), 1)
	j.nomad.Run(t, "job", "tag", "apply", "-name", "golden", j.name)
	a := startAgent(t, j.nomad.Env(), j.policy(steadyMemory))
	a.scaleOften(1)
	a.awaitOutput("resume web")
	awaitEqual(t, "the tags after one scale", j.tags, "0:golden")

	a.scaleOften(8)
	equal(t, "the tags after nine", j.tags(), "0:golden")
	versions, _, _, err := j.nomad.API.Jobs().Versions(j.name, false, nil)
	lab.Must(t, err)
	equal(t, "the versions, of which six have no tag", len(versions), 7)
}
