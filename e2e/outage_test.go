//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/internal/backend/prometheus"
	"hpad/internal/status"
	"hpad/scaler"
)

// outagePeriod is long enough that a busy host does not make the agent skip a sync.
const outagePeriod = 5 * time.Second

// outage is an agent whose queue holds three replicas. Their memory use, by itself, asks for one.
type outage struct {
	*agent
	queue *queue
	trace recording
	began time.Time
}

func prepareOutage(t *testing.T, env []string, policy func(more string) string) outage {
	t.Helper()
	o := outage{queue: newQueue(t, "30"), trace: newRecording(t)}
	o.setQueue(t, "30")
	o.agent = startAgent(t, env, policy(steadyMemory+"\n"+queueMetric), "--prometheus", o.queue.URL, "--sync-period", outagePeriod.String(), o.trace.flag())
	o.await("three measured replicas", func(s status.Status) bool {
		return len(s.Hpad.Replicas) == 3 && s.Hpad.LeftOut == nil && s.CurrentMetrics[0].Current().AverageValue != nil
	})
	o.began = time.Now()
	return o
}

// setQueue returns once Prometheus has the length.
func (o outage) setQueue(t *testing.T, length string) {
	t.Helper()
	o.queue.set(length)
	server, err := prometheus.New(prometheus.Config{URL: o.queue.URL})
	lab.Must(t, err)
	lab.Await(t, "a scrape", func() error {
		if result, err := server.Query(t.Context(), "queue == "+length); len(result) == 0 {
			return fmt.Errorf("no result: %w", err)
		}
		return nil
	})
}

// holds lets more than the policy's window pass.
func (o outage) holds() {
	o.t.Helper()
	o.awaitSyncs(1)
	equal(o.t, "writes during the outage", o.trace.writes(o.began), "")
	mentions(o.t, o.get("/healthz"), "ok")
}

// resumes is called once the backend is seen to be back. The one write since the outage began must come within two periods.
func (o outage) resumes(write string) {
	o.t.Helper()
	back := time.Now()
	delay := o.trace.awaitFirst("a write", o.began, recordedSync.wrote).Time.Sub(back)
	o.t.Logf("the sync that wrote was due %s after the backend's return", delay.Round(time.Millisecond))
	equal(o.t, "it resumed within two periods", delay <= 2*outagePeriod, true)
	equal(o.t, "writes", o.trace.writes(o.began), write)
}

func prepareNomadOutage(t *testing.T, options lab.NomadOptions) (outage, *job) {
	t.Helper()
	options.AllocationStats = true
	j := runJob(t, lab.OwnNomad(t, options), "count = 3\n"+undeployedGroup)
	return prepareOutage(t, j.nomad.Env(), j.policy), j
}

// awaitMeasured waits until Nomad has the memory use of three allocations that run.
func (j *job) awaitMeasured() {
	j.t.Helper()
	lab.Await(j.t, "Nomad to be back", func() error {
		stubs, _, err := j.nomad.API.Jobs().Allocations(j.name, false, nil)
		for _, stub := range stubs {
			if err != nil || stub.DesiredStatus != api.AllocDesiredStatusRun {
				continue
			}
			var stats *api.AllocResourceUsage
			stats, err = j.nomad.API.Allocations().Stats(&api.Allocation{ID: stub.ID}, nil)
			if err == nil && (stub.ClientStatus != api.AllocClientStatusRunning || stats.Tasks["app"] == nil || stats.ResourceUsage.MemoryStats.RSS == 0) {
				err = errors.New(stub.Name + " is not measured")
			}
		}
		if err == nil && j.running() == 0 {
			return errors.New("no allocation runs")
		}
		return err
	})
}

func TestOutageOfTheNomadServer(t *testing.T) {
	t.Parallel()
	o, j := prepareNomadOutage(t, lab.NomadOptions{Patient: true})
	_ = j.nomad.Server.Stop(syscall.SIGKILL)
	o.awaitCondition(scaler.FailedGetScale, "connection refused")
	o.setQueue(t, "0")
	o.holds()

	o.setQueue(t, "40")
	j.nomad.Server.Restart(t)
	lab.Await(t, "a leader", func() error {
		_, _, err := j.nomad.API.Jobs().Info(j.name, nil)
		return err
	})
	o.resumes("3>4")
	awaitEqual(t, "the replicas", j.running, 4)
}

func TestOutageOfANomadClient(t *testing.T) {
	t.Parallel()
	// With the queue empty, only the missing memory use holds the count.
	holdsUnmeasured := func(o outage, j *job, cause string) {
		o.t.Helper()
		o.await("no memory use", func(s status.Status) bool { return s.CurrentMetrics[0].Current().AverageValue == nil })
		o.setQueue(o.t, "0")
		o.awaitCondition(scaler.ResourceMetric.FailureReason(), cause)
		o.holds()
		equal(o.t, "the count", j.scaleStatus().Desired, 3)
	}
	t.Run("killed", func(t *testing.T) {
		t.Parallel()
		o, j := prepareNomadOutage(t, lab.NomadOptions{Patient: true})
		_ = j.nomad.Client.Stop(syscall.SIGKILL)
		holdsUnmeasured(o, j, "No path to node")
		j.nomad.Client.Restart(t)
		j.awaitMeasured()
		o.resumes("3>1")
	})
	t.Run("frozen", func(t *testing.T) {
		t.Parallel()
		o, j := prepareNomadOutage(t, lab.NomadOptions{Patient: true})
		j.nomad.Client.Signal(t, syscall.SIGSTOP)
		holdsUnmeasured(o, j, "did not answer")
		j.nomad.Client.Signal(t, syscall.SIGCONT)
		j.awaitMeasured()
		o.resumes("3>1")
	})
	t.Run("frozen until its allocations are lost", func(t *testing.T) {
		t.Parallel()
		o, j := prepareNomadOutage(t, lab.NomadOptions{})
		j.nomad.Client.Signal(t, syscall.SIGSTOP)
		o.awaitCondition("NoRoom", "3 of 3 replicas", "no node is ready")
		holdsUnmeasured(o, j, "no replica is running")
		j.nomad.Client.Signal(t, syscall.SIGCONT)
		j.awaitMeasured()
		o.resumes("3>1")
	})
}

func TestOutageOfDocker(t *testing.T) {
	t.Parallel()
	survives := func(t *testing.T, service string, end func(outage, *project)) {
		t.Helper()
		p := newProjectOn(t, lab.OwnDocker(t), service+"    restart: always\n")
		p.compose("up", "--detach", "--scale", "web=3")
		o := prepareOutage(t, p.docker.Env(), p.policy)
		end(o, p)
		o.awaitCondition(scaler.FailedGetScale, "Cannot connect to the Docker daemon")
		o.setQueue(t, "0")
		o.holds()

		o.setQueue(t, "40")
		p.docker.Engine.Restart(t)
		lab.Await(t, "the engine and its containers", func() error {
			ids, err := lab.Output(p.docker.Env(), "docker", "ps", "--quiet", "--filter", "status=running")
			if err == nil && len(strings.Fields(ids)) < 3 {
				return fmt.Errorf("only %q run", ids)
			}
			return err
		})
		o.resumes("3>4")
		// Podman does not restart a container that was sent a signal, so hpad replaces it under a new number.
		if lab.ChosenEngine() == lab.Podman {
			awaitEqual(t, "the containers", func() int { return len(p.containers("--all")) }, 4)
			return
		}
		p.awaitOnly("1 2 3 4")
	}
	t.Run("stopped", func(t *testing.T) {
		t.Parallel()
		survives(t, idleService, func(_ outage, p *project) { lab.Must(t, p.docker.Engine.Stop(syscall.SIGTERM)) })
	})
	// No event ever tells of the end of that stop.
	t.Run("killed while someone stops a container", func(t *testing.T) {
		t.Parallel()
		survives(t, slowToStop, func(o outage, p *project) {
			diary := p.diary(1)
			p.docker.Run(t, "kill", "--signal", "USR1", p.container(1))
			o.setQueue(t, "40")
			o.awaitCondition(scaler.ScaleDeferred, "someone is stopping")
			_ = p.docker.Engine.Stop(syscall.SIGKILL)
			lab.Write(t, p.dir, "go", "")
			awaitEqual(t, "the stop", diary, "signal drained")
		})
	})
}

func TestOutageOfDockerInTheMiddleOfAStop(t *testing.T) {
	t.Parallel()
	p := newProject(t, slowToStop)
	p.compose("up", "--detach", "--scale", "web=2")
	diary := p.diary(2)
	trap, env := snareDocker(t, p.docker, holdRequest, "/stop$")
	a := startAgent(t, env, p.policy(steadyMemory))
	trap.awaitCatch()
	// Its hook has run, so it serves nobody, and must go even where no later write would take it.
	lab.Must(t, a.client.Pause(t.Context(), webKey, status.PauseRequest{}))
	lab.Write(t, p.dir, "go", "")
	trap.fail()
	a.awaitLog("[WARN]", "FailedRemove", p.container(2))
	// A pause holds all upkeep back.
	a.awaitOutput("resume web")
	p.awaitOnly("1")
	equal(t, "the stop", diary(), "hook hook signal drained")
}

func TestOutageOfPrometheus(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService)
	p.compose("up", "--detach", "--scale", "web=3")
	o := prepareOutage(t, p.docker.Env(), p.policy)
	_ = o.queue.Stop(syscall.SIGKILL)
	o.awaitCondition(noExternalData, "the Prometheus server does not answer")
	o.holds()
	equal(t, "the replicas", p.running(), 3)

	o.queue.set("40")
	o.queue.Restart(t)
	o.setQueue(t, "40")
	o.resumes("3>4")
}
