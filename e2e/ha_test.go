//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	backend "hpad/internal/backend/nomad"
	"hpad/internal/policy/manifest"
	"hpad/internal/secret"
	"hpad/internal/state"
	"hpad/internal/state/statetest"
	"hpad/internal/status"
	"hpad/scaler"
)

// noDeployments lets one scale follow another at once.
const noDeployments = "update { max_parallel = 0 }\n"

// oneStepEachHalfHour lets a test tell whether the last step was remembered.
func oneStepEachHalfHour(j *job) string {
	return strings.Replace(j.policy(queueMetric), "behavior {", `behavior {
    scale_up {
      policy "Pods" {
        value          = 1
        period_seconds = 1800
      }
    }`, 1)
}

func (a *agent) leads() bool { return strings.Contains(a.get("/metrics"), "\nhpad_leader 1\n") }

func haNomad(t *testing.T) *lab.Nomad {
	t.Helper()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	return lab.SharedNomad(t)
}

// takesOver ends the leader with a signal, and returns how long the standby then needs to answer for a synced policy.
func (a *agent) takesOver(leader *agent, signal syscall.Signal) time.Duration {
	a.t.Helper()
	signalled := time.Now()
	_ = leader.Stop(signal)
	awaitEqual(a.t, "the takeover", a.leads, true)
	a.await("a sync", func(s status.Status) bool { return !s.Hpad.LastSyncTime.IsZero() })
	took := time.Since(signalled)
	a.t.Logf("took over %s after the leader was %s", took.Round(time.Millisecond), signal)
	return took
}

func TestHAStandbyTakesOverWithTheLeadersMemory(t *testing.T) {
	t.Parallel()
	j, q := runJob(t, haNomad(t), noDeployments+workloadTask), newQueue(t, "40")
	start := func() *agent {
		return startAgent(t, append(j.nomad.Env(), "HPAD_HA_PATH="+j.name), oneStepEachHalfHour(j), "--ha", "--prometheus", q.URL)
	}
	first := start()
	first.awaitReady(2)
	second := start()
	second.awaitLog("standing by")

	// Clients work against the standby.
	second.awaitReady(2)
	second.awaitOutput("pause web", "paused")
	first.awaitCondition(scaler.ScalingPaused)
	second.awaitLog("copied the leader's history")
	first.awaitSyncs(2)

	// The margins are for a busy machine. A lease that had to expire would take 15 s at the least.
	if took := second.takesOver(first, syscall.SIGTERM); took > state.LeaseTTL {
		t.Errorf("a clean stop cost %s", took)
	}
	second.awaitCondition(scaler.ScalingPaused)
	// The scale came before the second agent was started.
	second.awaitOutput("history web", "New size: 2", "Paused")
	first.Restart(t)
	awaitEqual(t, "a standby", func() int { return first.linesWith("standing by") }, 1)
	first.awaitOutput("resume web", "resumed")
	first.awaitLog("copied the leader's history")
	first.awaitSyncs(3)

	if took := first.takesOver(second, syscall.SIGKILL); took > 40*time.Second {
		t.Errorf("a death cost %s", took)
	}
	first.awaitCondition(scaler.ScaleUpLimit, "no more than 2")
	first.awaitOutput("events", "SuccessfulRescale", "Paused", "Resumed")
	// The other agent was the leader at the resume, and has since been killed.
	first.awaitOutput("history web", "New size: 2", "Paused", "Resumed", "(no sync for ")
	equal(t, "the count", j.scaleStatus().Desired, 2)
	equal(t, "errors", first.linesWith("[ERROR]")+second.linesWith("[ERROR]"), 0)
}

func TestHALateWriteOfAFormerLeaderIsRejected(t *testing.T) {
	t.Parallel()
	j, q := runJob(t, haNomad(t), noDeployments+workloadTask), newQueue(t, "40")
	// The first leader is cut off just as it sends a scale, which the network keeps.
	late, mended := newSnare(t, j.nomad.Address, holdRequest, "^PUT .*/scale$"), make(chan struct{})
	partition := behindProxy(t, "http://"+late.address, func(*http.Request) {
		if late.sprung.Load() {
			select {
			case <-mended:
			case <-t.Context().Done():
			}
		}
	})
	start := func(address string) *agent {
		return startAgent(t, []string{"NOMAD_ADDR=" + address, "HPAD_HA_PATH=" + j.name}, j.policy(queueMetric), "--ha", "--prometheus", q.URL)
	}
	former := start(partition)
	late.awaitCatch()
	q.set("20")
	next := start(j.nomad.Address)
	next.awaitLog("leading")
	next.awaitReady(2)

	mentions(t, fmt.Sprint(late.deliver()), "conflicting job modify index")
	close(mended)
	former.awaitLog("standing by")
	former.awaitReady(2)
	equal(t, "Nomad's scaling events", len(j.scaleStatus().Events), 1)
}

func TestHAASaveWhoseReplyWasLostFailsNoLaterOne(t *testing.T) {
	t.Parallel()
	nomad, root := haNomad(t), uniqueName()
	late := newSnare(t, nomad.Address, holdRequest, "^PUT .*/policies/")
	cluster, err := backend.New(t.Context(), backend.Config{Address: "http://" + late.address})
	lab.Must(t, err)
	store, record := cluster.Store(root), statetest.Version1()
	records := map[manifest.Key]*state.Record{record.Key(): &record}

	// An agent that stops gives up on the save under way, and then stores all that is left.
	stopping, stop := context.WithCancel(t.Context())
	var saving sync.WaitGroup
	saving.Go(func() { _ = store.Save(stopping, records) })
	late.awaitCatch()
	stop()
	saving.Wait()
	lab.Must(t, late.deliver())
	lab.Must(t, store.Save(t.Context(), records))

	// Another agent's write is still a conflict.
	mentions(t, fmt.Sprint(cluster.Store(root).Save(t.Context(), records)), "has changed since this agent read it")
}

func TestHAVariablesOpenOrAreSetAside(t *testing.T) {
	t.Parallel()
	nomad := haNomad(t)
	cluster, err := backend.New(t.Context(), backend.Config{Address: nomad.Address})
	lab.Must(t, err)
	store := cluster.Store("sample")
	lab.Must(t, store.Lock().Acquire(t.Context()))

	// The sample was written by the first release, and must never be written again.
	nomad.Run(t, "var", "put", "@testdata/version-1.nv.json")
	stored, err := store.Load(t.Context())
	lab.Must(t, errors.Join(err, statetest.CheckVersion1(stored)))

	nomad.Run(t, "var", "put", "sample/policies/torn", "version=1", "record=AAAA")
	stored, err = store.Load(t.Context())
	lab.Must(t, err)
	mentions(t, stored.Damage, "sample/policies/torn")
	mentions(t, nomad.Run(t, "var", "list", "sample/damaged"), "sample/damaged/torn")

	lab.Must(t, store.Save(t.Context(), map[manifest.Key]*state.Record{stored.Records[0].Key(): nil}))
	equal(t, "the records left", nomad.Run(t, "var", "list", "-out", "terse", "sample/policies"), "")

	nomad.Run(t, "var", "put", "sample/policies/later", "version=2", "record=AAAA")
	_, err = lab.Output(append(nomad.Env(), "HPAD_HA_PATH=sample"), "hpad", "agent", "--ha", "--listen", "127.0.0.1:0", "--sync-period", "1h")
	mentions(t, fmt.Sprint(err), "a newer release of hpad wrote it, in format 2")
}

func TestHASteadyPoliciesWriteNothing(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	const jobs, groups = 20, 50
	nomad, q := lab.OwnNomad(t, lab.NomadOptions{}), lab.OwnPrometheus(t, "")
	var policies strings.Builder
	for range jobs {
		// No node has this driver, so the replicas cost nothing.
		j, body := newJob(t, nomad), noDeployments
		for i := range groups {
			body += fmt.Sprintf("group \"g%d\" {\ntask \"app\" { driver = \"java\" }\n}\n", i)
			fmt.Fprintln(&policies, strings.Replace(policy("NomadGroup", fmt.Sprintf("%s/g%d", j.name, i), constantQueue(10)), `"web"`, fmt.Sprintf(`"%s-%d"`, j.name, i), 1))
		}
		j.submit(body)
	}
	var writes atomic.Int32
	address := behindProxy(t, nomad.Address, func(r *http.Request) {
		if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/lock") {
			writes.Add(1)
		}
	})
	start := func() *agent {
		return startAgent(t, []string{"NOMAD_ADDR=" + address}, policies.String(), "--ha", "--prometheus", q.URL, "--sync-period", "15s")
	}
	leader := start()
	leader.awaitLog("leading")
	standby := start()
	standby.awaitLog("standing by")

	// A change can wait 30 s to be stored, so a shorter time would show nothing. On a busy host, a few syncs may time out.
	const few = jobs * groups / 20
	before, since := int32(0), time.Now()
	lab.Await(t, "35 s with hardly a write", func() error {
		if now := writes.Load(); now > before+few || now < jobs*groups {
			before, since = now, time.Now()
		}
		if time.Since(since) < 35*time.Second {
			return fmt.Errorf("%d writes so far", writes.Load())
		}
		return nil
	})
	t.Logf("%d writes for the start of %d policies, and %d in the 35 s after", before, jobs*groups, writes.Load()-before)
	standby.takesOver(leader, syscall.SIGTERM)
}

func TestHANomadJobScalesWithItsOwnIdentity(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true, AllocationStats: true})
	program, err := exec.LookPath("hpad")
	lab.Must(t, err)
	nomad.Run(t, "var", "put", "nomad/jobs/hpad", "token=s3cret")
	nomad.Run(t, "job", "run", "-detach", "-var", "driver=raw_exec", "-var", "hpad="+program, "../configs/nomad/hpad.nomad.hcl")
	t.Cleanup(func() { nomad.Run(t, "job", "stop", "hpad") })
	j := runJob(t, nomad, noDeployments+workloadTask+`scaling {
  min = 1
  max = 3
  policy {
    hpa {
      metric "Resource" "memory" { average_value = 1 }
      metric "Resource" "cpu" { average_utilization = 1000 }
    }
  }
}`)

	var instances []*agent
	lab.Await(t, "two instances", func() error {
		found, _, err := nomad.API.Services().Get("hpad", nil)
		if len(found) != 2 {
			return fmt.Errorf("%d are registered: %w", len(found), err)
		}
		for _, service := range found {
			a := &agent{t: t}
			a.client.Address, a.client.Token = fmt.Sprintf("%s:%d", service.Address, service.Port), secret.Token{Value: "s3cret"}
			instances = append(instances, a)
		}
		return nil
	})
	named := []string{"needs the capability", "on the variables hpad/*"}
	// From this version on, a workload identity can read its own ACL policies.
	if !lab.NomadIsBefore(t, "1.11.0") {
		named = append(named, "lacks scale-job", "lacks write on the variables hpad/*")
	}
	lab.Await(t, "the missing right to be named", func() error {
		if _, err := instances[0].client.Policies(t.Context()); !hasAll(fmt.Sprint(err), named...) {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})

	nomad.Run(t, "acl", "policy", "apply", "-namespace", api.DefaultNamespace, "-job", "hpad", "hpad", "../configs/nomad/hpad.acl.hcl")
	for _, a := range instances {
		a.awaitReady(3)
		a.await("both metrics", func(s status.Status) bool {
			return !slices.ContainsFunc(s.CurrentMetrics, func(m status.Metric) bool { return m.Current().AverageValue == nil })
		})
	}
	equal(t, "the count", j.scaleStatus().Desired, 3)

	// A caller's token is checked through the task API socket too, and not with the agent's identity.
	mentions(t, instances[0].as(tokenWith(t, nomad, "watcher", `namespace "default" { policy = "read" }`).SecretID, "pause", "--all"), "lacks the capability scale-job")
}
