//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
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
	a := startAgent(t, j.nomad.Env(), j.policy(steadyMemory))
	a.scaleOften(2)
	a.awaitSyncs(1)
	equal(t, "early warnings", a.linesWith("RollbackAtRisk"), 0)
	a.scaleOften(2)
	a.awaitOutput("describe", "RollbackAtRisk", "1 more will put the previous release, version 0, out of reach", "job_tracked_versions", "version tag")
	equal(t, "the oldest version", j.oldestVersion(), 0)
	a.scaleOften(1)
	equal(t, "the oldest version", j.oldestVersion(), 1)
}

func TestATaggedReleaseIsThereToRevertToAfterTwentyScales(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.9.0", "version tags")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	token := nomad.NewToken(t, lab.LeastCapabilities)
	j := releasedJob(t, nomad, 2)
	a := startAgent(t, append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID, "HPAD_NOMAD__TAG_RELEASES=1"), j.policy(steadyMemory))
	a.scaleOften(1)
	a.awaitOutput("describe", "FailedTagRelease", "the capability submit-job")

	nomad.Allow(t, lab.LeastCapabilities+`, "submit-job"`)
	a.scaleOften(19)
	a.awaitLog("cleared", "FailedTagRelease")
	equal(t, "warnings", a.linesWith("RollbackAtRisk"), 0)
	nomad.Run(t, "job", "revert", "-detach", j.name, "hpad-release-0")
	mentions(t, nomad.Run(t, "job", "inspect", j.name), `"release": "0"`)

	// The revert is a release too, so the tag moves on.
	a.scaleOften(1)
	history := nomad.Run(t, "job", "history", j.name)
	mentions(t, history, "hpad-release-21")
	equal(t, "the tags", strings.Count(history, "hpad-release-"), 1)
}
