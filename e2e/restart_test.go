//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
	"hpad/scaler"
)

const (
	// With no deployments, Nomad takes any scale at once.
	undeployedGroup = "update { max_parallel = 0 }\n" + workloadTask
	// Any use of memory asks for the maximum.
	hungryMemory = `metric "Resource" "memory" { average_value = 1 }`
)

var webKey = manifest.Key{Namespace: manifest.DefaultNamespace, Name: "web"}

// survivor is an agent with a state folder.
type survivor struct {
	*agent
	stateDir, policyDir string
}

func startSurvivor(t *testing.T, env []string, policy string, flags ...string) survivor {
	t.Helper()
	return startSurvivorIn(t, lab.Dir(t), env, policy, flags...)
}

func startSurvivorIn(t *testing.T, stateDir string, env []string, policy string, flags ...string) survivor {
	t.Helper()
	policyDir := lab.Dir(t)
	lab.Write(t, policyDir, "web.hcl", policy)
	return survivor{startAgentWith(t, env, append(flags, "-f", policyDir, "--state-dir", stateDir)...), stateDir, policyDir}
}

func (s survivor) crash() { _ = s.Stop(syscall.SIGKILL) }

func (s survivor) crashAndRestart() {
	s.t.Helper()
	s.crash()
	s.Restart(s.t)
}

func (s survivor) pin(count int) {
	s.t.Helper()
	s.awaitSyncs(0)
	lab.Must(s.t, s.client.Pause(s.t.Context(), webKey, status.PauseRequest{Replicas: &count}))
}

// rescales returns the messages of the events with a reason.
func (s survivor) rescales() (messages []string) {
	s.t.Helper()
	events, err := s.client.Events(s.t.Context())
	lab.Must(s.t, err)
	for _, event := range events {
		if event.Reason == "SuccessfulRescale" {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// allowingOnly limits a policy's scale-ups to some replicas in all of a test.
func allowingOnly(replicas int, policy string) string {
	return strings.Replace(policy, "scale_down {", fmt.Sprintf("scale_up {\npolicy \"Pods\" {\nvalue = %d\nperiod_seconds = 1800\n}\n}\nscale_down {", replicas), 1)
}

func TestAKilledAgentForgetsNothing(t *testing.T) {
	t.Parallel()
	t.Run("nomad", func(t *testing.T) {
		t.Parallel()
		j := runJob(t, lab.SharedNomad(t), undeployedGroup)
		forgetsNothing(t, subject{j.control, j.nomad.Env(), j.policy, j.running})
	})
	t.Run("compose", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, idleService)
		forgetsNothing(t, subject{p.control, p.docker.Env(), p.policy, p.running})
	})
	t.Run("process", func(t *testing.T) {
		t.Parallel()
		c := newControl(t)
		config := lab.Write(t, lab.Dir(t), "hpad.yaml", fmt.Sprintf("process: {web: {command: [workload, %q]}}", c.dir))
		forgetsNothing(t, subject{c, nil, func(more string) string { return policy("Process", "web", more) }, c.processes}, "-c", config)
	})
}

// processes counts the copies of the workload program that have this control folder.
func (c control) processes() (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); string(line) == "workload\x00"+c.dir+"\x00" {
			count++
		}
	}
	return count
}

func forgetsNothing(t *testing.T, s subject, flags ...string) {
	t.Helper()
	const window = 4 * time.Second
	q, trace := newQueue(t, "40"), newRecording(t)
	text := strings.Replace(allowingOnly(2, s.policy(queueMetric)), "seconds = 2", fmt.Sprint("seconds = ", window.Seconds()), 1)
	a := startSurvivor(t, s.env, text, append(flags, "--prometheus", q.URL, trace.flag())...)
	a.awaitReady(3)
	before := a.awaitSyncs(1)
	events := a.rescales()
	equal(t, "events of scales", len(events), 1)

	a.crash()
	killed := time.Now()
	a.Restart(t)
	after := a.awaitSyncs(2)
	first := trace.since(killed)[0]
	equal(t, "the first count after the restart", first.Count, 3)
	recommended := first.History.Recommendations
	equal(t, "the last recommendation in the window", recommended[len(recommended)-1].Count, 4)
	a.awaitCondition(scaler.ScaleUpLimit, before.Conditions[2].Message)
	equal(t, "the time of the last scale", after.LastScaleTime, before.LastScaleTime)
	equal(t, "the events", fmt.Sprint(a.rescales()), fmt.Sprint(events))
	awaitEqual(t, "the replicas", s.running, 3)

	// A pause is stored before it is confirmed.
	lab.Must(t, a.client.Pause(t.Context(), webKey, status.PauseRequest{}))
	a.crashAndRestart()
	q.set("0")
	a.await("the pause to hold back a scale-down", func(s status.Status) bool {
		return s.Hpad.Pause != nil && s.Hpad.WantedReplicas != nil && *s.Hpad.WantedReplicas == 0
	})
	a.awaitSyncs(int(window.Seconds()) + 1)
	equal(t, "writes since the restart", trace.writes(killed), "")

	// Neither the readings from before, nor time without readings, may count toward the window.
	q.set("")
	a.awaitLog("is empty")
	a.await("no reading", func(s status.Status) bool { return s.Hpad.WantedReplicas == nil })
	lab.Must(t, a.client.Resume(t.Context(), webKey))
	killed = time.Now()
	a.crashAndRestart()
	a.awaitSyncs(2)
	q.set("0")
	fresh := trace.awaitFirst("a reading", killed, func(s recordedSync) bool { return s.Metrics[0].Error == "" })
	down := trace.awaitFirst("the scale-down", killed, recordedSync.wrote)
	if waited := down.Time.Sub(fresh.Time); waited < window {
		t.Errorf("it scaled down after %s of readings, and the window is %s", waited, window)
	}
	awaitEqual(t, "the replicas", s.running, 1)
	equal(t, "errors logged", a.linesWith("[ERROR]"), 0)
}

func TestAKillAroundAWriteNeitherRepeatsNorForgetsIt(t *testing.T) {
	t.Parallel()
	takesOneStep := func(t *testing.T, trap *snare, s subject) {
		t.Helper()
		a := startSurvivor(t, s.env, allowingOnly(1, s.policy(hungryMemory)))
		trap.awaitCatch()
		a.crashAndRestart()
		a.awaitReady(2)
		a.awaitCondition(scaler.ScaleUpLimit, "no more than 2")
		a.awaitSyncs(2)
		equal(t, "the replicas", s.running(), 2)
		events := a.rescales()
		equal(t, "events of scales", len(events), 1)
		equal(t, "the step is the killed agent's", hasAll(fmt.Sprint(events), "2, from 1", "has landed"), trap.mode == holdReply)
	}
	for name, mode := range map[string]snareMode{"before it arrives": holdRequest, "before its reply": holdReply} {
		t.Run("nomad "+name, func(t *testing.T) {
			t.Parallel()
			j := runJob(t, lab.SharedNomad(t), undeployedGroup)
			trap := newSnare(t, j.nomad.Address, mode, "^PUT .*/scale$")
			takesOneStep(t, trap, subject{j.control, []string{"NOMAD_ADDR=http://" + trap.address}, j.policy, j.running})
			equal(t, "scales in Nomad", len(j.scaleStatus().Events), 1)
		})
		t.Run("compose "+name, func(t *testing.T) {
			t.Parallel()
			p := upProject(t, idleService)
			trap, env := snareDocker(t, p.docker, mode, "/containers/.*/start$")
			takesOneStep(t, trap, subject{p.control, env, p.policy, p.running})
			// The new clone takes the next number if the abandoned one is still there.
			equal(t, "the containers", len(p.containers("--all")), 2)
		})
	}
}

// hookedService is whole only once its hook has run since its start.
const hookedService = idleService + "    tmpfs: [/state]\n    post_start: [{command: [touch, /state/hooked]}]\n"

// awaitWhole waits until the project has count containers of hookedService, and each runs and is whole.
func (p *project) awaitWhole(count int) {
	p.t.Helper()
	lab.Await(p.t, "whole containers", func() error {
		names := p.containers("--all")
		if len(names) != count {
			return fmt.Errorf("there are %q", names)
		}
		for _, name := range names {
			if _, err := lab.Output(p.docker.Env(), "docker", "exec", name, "test", "-e", "/state/hooked"); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestAKillInAComposeGrowLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode snareMode
		call string
	}{
		"after a create": {holdReply, "/containers/create$"},
		"before a hook":  {holdRequest, "/containers/.*/exec$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := upProject(t, hookedService)
			trap, env := snareDocker(t, p.docker, c.mode, c.call)
			a := startSurvivor(t, env, allowingOnly(2, p.policy(hungryMemory)))
			trap.awaitCatch()
			a.crashAndRestart()
			p.awaitWhole(3)
			a.awaitReady(3)
			a.awaitCondition(scaler.ScaleUpLimit, "no more than 3")

			// Whole clones must outlive the next crash.
			ids := p.compose("ps", "--all", "--quiet")
			a.crashAndRestart()
			a.awaitSyncs(1)
			equal(t, "the containers", p.compose("ps", "--all", "--quiet"), ids)
		})
	}
	t.Run("with a create that lands after the restart", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, idleService)
		trap, env := snareDocker(t, p.docker, holdRequest, "/containers/create$")
		a := startSurvivor(t, env, p.policy("min_replicas = 2\n"+steadyMemory))
		trap.awaitCatch()
		a.crash()
		// No later write may be needed to tidy up.
		lab.Write(t, a.policyDir, "web.hcl", p.policy(steadyMemory))
		a.Restart(t)
		a.awaitSyncs(1)
		lab.Must(t, trap.deliver())
		p.awaitOnly("1")
		equal(t, "writes", a.linesWith("scaled:"), 0)
	})
	t.Run("from zero", func(t *testing.T) {
		t.Parallel()
		p := upProject(t, hookedService)
		trap, env := snareDocker(t, p.docker, holdRequest, "/containers/.*/exec$")
		a := startSurvivor(t, env, p.policy(steadyMemory))
		a.pin(0)
		a.awaitReady(0)
		a.crashAndRestart()
		a.pin(1)
		trap.awaitCatch()
		a.crashAndRestart()
		p.awaitWhole(1)
		a.awaitReady(1)
	})
}

func TestAKillInAComposeShrinkLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	two := func(t *testing.T) (p *project, diary func() string) {
		t.Helper()
		p = newProject(t, slowToStop)
		p.compose("up", "--detach", "--scale", "web=2")
		return p, p.diary(2)
	}
	t.Run("between the hook and the signal", func(t *testing.T) {
		t.Parallel()
		p, diary := two(t)
		trap, env := snareDocker(t, p.docker, holdRequest, "/stop$")
		a := startSurvivor(t, env, p.policy(steadyMemory))
		trap.awaitCatch()
		a.crashAndRestart()
		awaitEqual(t, "the stop to begin again", diary, "hook hook signal")
		equal(t, "the count while one drains", *a.awaitSyncs(1).CurrentReplicas, 1)
		lab.Write(t, p.dir, "go", "")
		p.awaitOnly("1")
		equal(t, "the stop", diary(), "hook hook signal drained")
	})
	t.Run("while it drains", func(t *testing.T) {
		t.Parallel()
		p, diary := two(t)
		a := startSurvivor(t, p.docker.Env(), p.policy(steadyMemory))
		awaitEqual(t, "the stop to begin", diary, "hook signal")
		a.crashAndRestart()
		// The killed agent's signal must not pass for someone else's stop, which would defer this.
		a.pin(2)
		p.awaitOnly("1 2 3")
		lab.Write(t, p.dir, "go", "")
		p.awaitOnly("1 3")
	})
	t.Run("before the removal", func(t *testing.T) {
		t.Parallel()
		p, diary := two(t)
		lab.Write(t, p.dir, "go", "")
		trap, env := snareDocker(t, p.docker, holdRequest, "^DELETE ")
		a := startSurvivor(t, env, p.policy(steadyMemory))
		trap.awaitCatch()
		a.crashAndRestart()
		p.awaitOnly("1")
		a.awaitReady(1)
		equal(t, "the stop", diary(), "hook signal drained")
		equal(t, "warnings of dead replicas", a.linesWith("ReplicasDown"), 0)
	})
}

func TestASecondAgentOnOneStateFolderIsRefused(t *testing.T) {
	t.Parallel()
	config := lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper)
	a := startSurvivor(t, nil, policy("Process", "web", "min_replicas = 2\n"+steadyMemory), "-c", config)
	a.awaitReady(2)

	// The first agent never lets go, so one that waited for the folder would be ended with another status.
	_, err := lab.Output(nil, "timeout", "30", "hpad", "agent", "-c", config, "-f", a.policyDir, "--state-dir", a.stateDir,
		"--listen", fmt.Sprint("127.0.0.1:", lab.Port()))
	mentions(t, fmt.Sprint(err), "exit status 1\n", "another agent is using the state folder "+a.stateDir)
	equal(t, "the first agent's count", *a.awaitSyncs(1).CurrentReplicas, 2)
}

// smallDisk mounts one. Fill takes all of its room, until free is called.
func smallDisk(t *testing.T) (dir string, fill, free func()) {
	t.Helper()
	const size = 1 << 20
	dir = lab.Dir(t)
	lab.Must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size)))
	ballast := filepath.Join(dir, "ballast")
	fill = func() {
		if err := os.WriteFile(ballast, make([]byte, 2*size), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
	}
	return dir, fill, func() { lab.Must(t, os.Remove(ballast)) }
}

func (s survivor) reportsAFullDisk() bool {
	problems, _ := s.client.Problems(s.t.Context())
	return slices.ContainsFunc(problems, func(p status.Problem) bool {
		return p.Reason == status.FailedStore && hasAll(p.Subject+p.Message, s.stateDir, "no space left")
	})
}

func TestAFullDiskIsReportedAndStopsNoScaleUp(t *testing.T) {
	t.Parallel()
	dir, fill, free := smallDisk(t)
	fill()
	q := newQueue(t, "30")
	a := startSurvivorIn(t, dir, nil, policy("Process", "web", queueMetric), "--prometheus", q.URL, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", sleeper))
	a.awaitReady(3)
	awaitEqual(t, "the report", a.reportsAFullDisk, true)
	equal(t, "lines about it", a.linesWith("[ERROR]", "no space left"), 1)
	q.set("20")
	a.awaitCondition(scaler.ScaleWithheld, "3 to 2", "no space left")
	a.awaitOutput("get", "FailedHistory")

	free()
	a.awaitReady(2)
	a.awaitOutput("history web", "New size: 2")
	awaitEqual(t, "the report", a.reportsAFullDisk, false)

	// A file in use has spare pages, which more policies use up.
	fill()
	var more strings.Builder
	for i := range 100 {
		fmt.Fprintln(&more, strings.Replace(policy("Process", fmt.Sprint("missing", i), ""), `"web"`, fmt.Sprintf(`"web%d"`, i), 1))
	}
	lab.Write(t, a.policyDir, "web2.hcl", more.String())
	awaitEqual(t, "the report", a.reportsAFullDisk, true)
	q.set("40")
	a.awaitReady(4)

	// The saves that failed must have left the file sound.
	a.crashAndRestart()
	a.awaitReady(4)
	mentions(t, fmt.Sprint(a.rescales()), "New size: 3, from 1")
	equal(t, "lines about damage", a.linesWith("DamagedState"), 0)
}
