//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hpad/e2e/internal/lab"
	backend "hpad/internal/backend/docker"
	"hpad/internal/metric/headroom"
	"hpad/internal/state"
	"hpad/scaler"
	"hpad/targets"
	"hpad/targets/compose"
	"hpad/targets/targettest"
)

// service drives a project's web service through the driver alone.
type service struct {
	targets.Target
	*project
	warnings warnings
}

func (p *project) service(name string) service {
	p.t.Helper()
	engine, err := backend.New(p.t.Context(), backend.Config{Host: p.docker.Host})
	lab.Must(p.t, err)
	heard, utilization := make(warnings, 100), scaler.MetricTarget{Type: scaler.UtilizationTarget}
	p.t.Cleanup(func() {
		for p.t.Failed() && len(heard) > 0 {
			p.t.Log("the driver warned of " + <-heard)
		}
	})
	metrics := []scaler.Metric{{Name: "cpu", Target: utilization}, {Name: "memory", Target: utilization}}
	return service{compose.New(engine, compose.Settings{Guard: &headroom.Guard{}, RolloutWait: time.Minute}, backend.ServiceID{Project: p.name, Service: name}, metrics, state.Progress{}, heard), p, heard}
}

func (s service) tryScale(count int) (targets.Result, error) {
	return s.Scale(s.t.Context(), targets.Request{Count: count, Version: observe(s.t, s).Version})
}

// scale waits out what Compose has just done.
func (s service) scale(count int) {
	s.t.Helper()
	// A new backend learns of a recent stop only after its first look, so the write is what tells.
	lab.Await(s.t, "the service to be free", func() error {
		_, err := s.tryScale(count)
		if !errors.Is(err, targets.ErrBusy) {
			lab.Must(s.t, err)
		}
		return err
	})
}

func (s service) note(reason string) targets.Note {
	s.t.Helper()
	notes := observe(s.t, s).Notes
	if i := slices.IndexFunc(notes, func(n targets.Note) bool { return n.Reason == reason }); i >= 0 {
		return notes[i]
	}
	return targets.Note{}
}

func (p *project) awaitOnly(numbers string) {
	p.t.Helper()
	awaitEqual(p.t, "the containers", func() string { return p.numbers("--all") }, numbers)
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	if !hasAll(text, words...) {
		t.Errorf("got %q, want it to have %q", text, words)
	}
}

func TestComposeKeepsTheTargetContract(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService)
	// A one-off container has the service's labels, and is no replica.
	p.compose("run", "--detach", "web")
	containers := func() string { return p.numbers("--all") }
	lab.Must(t, targettest.Check(t.Context(), targettest.Subject{Target: p.service("web").Target, Missing: p.service("missing"), Peek: containers, Patience: lab.Patience}))
}

func TestAComposeLeftoverWaitsForTheEndOfAPauseOrForAScale(t *testing.T) {
	t.Parallel()
	p := upProject(t, slowToStop)
	diary := p.diary(1)
	trap, env := snareDocker(t, p.docker, holdRequest, "/stop$")
	a := startSurvivor(t, env, p.policy(steadyMemory))
	a.pin(0)
	trap.awaitCatch()
	a.crashAndRestart()
	a.awaitSyncs(3)
	equal(t, "the stop during the pause", diary(), "hook")

	// The container that a scale from 0 starts is the one whose stop was cut short.
	lab.Write(t, p.dir, "go", "")
	a.pin(1)
	a.awaitReady(1)
	equal(t, "the stop", diary(), "hook hook signal drained")
}

const elaborateService = `services:
  web:
    image: TAG
    command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]
    environment: {COLOUR: "${SHADE}"}
    ports: ["${PORT_INSIDE:?}"]
    networks:
      front: {aliases: [shop]}
      back: {aliases: [api]}
    volumes: ["data:/data", "CONTROL:/control", /scratch]
    configs: [motd, {source: motd, target: /etc/app/motd, mode: 0o440, uid: "7", gid: "8"}]
    secrets: [token, key]
    post_start:
      - command: sh -c 'echo ${SHADE} $$EXTRA > /hooked'
        environment: {EXTRA: extra}
networks: {front: {}, back: {}}
volumes: {data: {}}
configs:
  motd: {content: "hello ${SHADE}"}
secrets:
  token: {environment: TOKEN}
  key: {file: CONTROL/load}
`

func TestComposeClonesKeepWhatTheServiceStartedWith(t *testing.T) {
	t.Parallel()
	tag := "lab/" + uniqueName() + ":1"
	text := strings.Replace(elaborateService, "TAG", tag, 1)
	p := newProject(t, text)
	p.docker.Import(t, tag)
	p.shell = []string{"SHADE=teal", "TOKEN=s3cret", "PORT_INSIDE=80"}
	p.compose("up", "--detach")
	p.shellIn(1, "touch /data/shared /scratch/own")
	original, image := p.inspect(1, "{{.Id}} {{.State.StartedAt}}"), p.inspect(1, "{{.Image}}")

	s := p.service("web")
	s.scale(2)
	// Neither an edit that was not applied nor a moved tag may reach a clone.
	p.write(strings.NewReplacer("hello", "edited", "/hooked", "/edited").Replace(text))
	p.docker.Import(t, tag)
	s.scale(3)

	for _, n := range []int{2, 3} {
		equal(t, "the environment", p.shellIn(n, "echo $COLOUR"), "teal")
		equal(t, "configs and secrets", p.shellIn(n, "cat /motd /etc/app/motd /run/secrets/token /run/secrets/key"), "hello tealhello teals3cret0 0 0")
		equal(t, "a config's mode and owner", p.shellIn(n, "stat -c '%a %u %g' /etc/app/motd"), p.shellIn(1, "stat -c '%a %u %g' /etc/app/motd"))
		equal(t, "the post_start hook", p.shellIn(n, "cat /hooked"), "teal extra")
		equal(t, "the volumes", p.shellIn(n, "echo /data/* /scratch/* /control/load"), "/data/shared /scratch/* /control/load")
		equal(t, "the host name", p.shellIn(n, "hostname"), p.inspect(n, "{{.Id}}")[:12])
		equal(t, "the image", p.inspect(n, "{{.Image}}"), image)
	}
	// Docker answers from the first network that has a name, and Podman from each.
	networks := 1
	if lab.ChosenEngine() == lab.Podman {
		networks = 2
	}
	for name, want := range map[string]int{"shop": 3, "api": 3, "web": 3 * networks, p.container(1): networks, p.container(3): networks} {
		equal(t, "addresses of "+name, p.shellIn(1, "nslookup -type=a "+name+". | busybox sort -u | busybox grep -c 'Address: '"), fmt.Sprint(want))
	}
	equal(t, "the first replica", p.inspect(1, "{{.Id}} {{.State.StartedAt}}"), original)
}

func TestComposeAdoptsClones(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService)
	p.service("web").scale(3)
	ids := p.compose("ps", "--quiet")
	equal(t, "containers in compose ps", len(strings.Fields(ids)), 3)
	p.compose("up", "--detach", "--scale", "web=3")
	equal(t, "containers after up", p.compose("ps", "--quiet"), ids)
	p.compose("down")
	equal(t, "containers after down", p.numbers("--all"), "")
}

func TestComposeClonesShareAnotherServicesNetwork(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService+"    network_mode: service:vpn\n"+strings.Replace(strings.TrimPrefix(idleService, "services:\n"), "web", "vpn", 1))
	p.service("web").scale(2)
	equal(t, "the network", p.inspect(2, "{{.HostConfig.NetworkMode}}"), p.inspect(1, "{{.HostConfig.NetworkMode}}"))
}

func TestComposeRemovesTheLeastUsefulFirst(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService+"    healthcheck: {test: 'test ! -e /sick', interval: 1s, retries: 1}\n")
	s := p.service("web")
	s.scale(4)
	p.shellIn(1, "touch /sick")
	p.docker.Run(t, "stop", p.container(2))
	equal(t, "the count, which includes the exited one", awaitState(t, s, "running, failed, running ready, running ready").Count, 4)
	awaitEqual(t, "a warning of it", func() bool { return hasAll(s.note("ReplicasDown").Message, "1 of the 4", p.container(2)) }, true)
	for i, want := range []string{"1 3 4", "3 4", "3"} {
		s.scale(3 - i)
		p.awaitOnly(want)
	}
}

// slowToStop drains until the test lets it go.
const slowToStop = `services:
  web:
    image: IMAGE
    command: [sh, -c, "trap 'echo signal >> /control/$$HOSTNAME; until test -e /control/go; do sleep 0.1; done; echo drained >> /control/$$HOSTNAME; exit' USR1; sleep 9999 & wait"]
    volumes: ["CONTROL:/control"]
    stop_signal: SIGUSR1
    stop_grace_period: 5m
    pre_stop: [{command: "sh -c 'echo hook >> /control/$$HOSTNAME'"}]
`

// diary returns what one container of slowToStop has done.
func (p *project) diary(number int) func() string {
	file := filepath.Join(p.dir, p.inspect(number, "{{.Config.Hostname}}"))
	return func() string {
		text, _ := os.ReadFile(file)
		return strings.Join(strings.Fields(string(text)), " ")
	}
}

func TestComposeStopsGracefullyInTheBackground(t *testing.T) {
	t.Parallel()
	p := upProject(t, slowToStop)
	s := p.service("web")
	s.scale(2)
	diary := p.diary(2)
	s.scale(1)
	awaitEqual(t, "the stop to begin", diary, "hook signal")
	equal(t, "the count while one drains", awaitState(t, s, "running ready, stopping").Count, 1)

	_, err := s.tryScale(2)
	lab.Must(t, err)
	equal(t, "the containers while one drains", p.numbers("--all"), "1 2 3")
	lab.Write(t, p.dir, "go", "")
	p.awaitOnly("1 3")
	equal(t, "the stop", diary(), "hook signal drained")
	equal(t, "warnings", len(s.warnings), 0)
}

func TestAStoppingAgentFinishesItsComposeStops(t *testing.T) {
	t.Parallel()
	p := newProject(t, slowToStop)
	p.compose("up", "--detach", "--scale", "web=2")
	diary := p.diary(2)
	a := startAgent(t, p.docker.Env(), p.policy(steadyMemory))
	awaitEqual(t, "the stop to begin", diary, "hook signal")

	stopped := make(chan error)
	go func() { stopped <- a.Stop(syscall.SIGTERM) }()
	a.awaitLog("waiting for replicas")
	lab.Write(t, p.dir, "go", "")
	lab.Must(t, <-stopped)
	equal(t, "containers", p.numbers("--all"), "1")
}

func TestComposeReportsAForcedKill(t *testing.T) {
	t.Parallel()
	p := upProject(t, strings.Replace(slowToStop, "5m", "3s", 1))
	s := p.service("web")
	s.scale(2)
	began := time.Now()
	s.scale(1)
	p.awaitOnly("1")
	equal(t, "it had its whole grace period", time.Since(began) >= 3*time.Second, true)
	equal(t, "warnings", len(s.warnings), 1)
	mentions(t, <-s.warnings, "ForcedKill", p.container(2), "3s after SIGUSR1")
}

func TestComposeLeaksAndSharesNoAnonymousVolume(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService+"    volumes: [/scratch]\n")
	// A recreated container mounts its anonymous volume by name.
	p.compose("up", "--detach", "--force-recreate")
	s := p.service("web")
	s.scale(3)
	var volumes []string
	for n := range 3 {
		volumes = append(volumes, p.inspect(n+1, "{{range .Mounts}}{{.Name}}{{end}}"))
	}
	equal(t, "distinct volumes", len(slices.Compact(slices.Sorted(slices.Values(volumes)))), 3)

	p.docker.Run(t, "stop", p.container(1))
	s.scale(1)
	p.awaitOnly("2")
	awaitEqual(t, "the volumes that are left", func() string {
		all := p.docker.Run(t, "volume", "ls", "--quiet")
		return fmt.Sprint(strings.Contains(all, volumes[0]), strings.Contains(all, volumes[1]), strings.Contains(all, volumes[2]))
	}, "false true false")
}

func TestComposeObstaclesAreReportedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	port := lab.Port()
	for name, c := range map[string]struct{ setting, fix string }{
		"container_name":                         {"container_name: " + uniqueName(), "remove it"},
		fmt.Sprint("the fixed host port ", port): {fmt.Sprintf("ports: ['%d:80']", port), `publish \"80\" without a host port`},
	} {
		p := upProject(t, idleService+"    "+c.setting+"\n")
		since := fmt.Sprint(time.Now().Unix() + 1)
		a := startAgent(t, p.docker.Env(), p.policy(`metric "Resource" "memory" { average_value = 1 }`))
		a.awaitLog("[WARN]", name, c.fix)
		a.awaitCondition(scaler.TooManyReplicas, name)
		a.awaitSyncs(2)
		created := p.docker.Run(t, "events", "--since", since, "--until", "0s", "--filter", "event=create", "--filter", "label=com.docker.compose.project="+p.name)
		equal(t, "containers created", created, "")
	}
}

func TestComposeFailedStartLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ more, want string }{
		"the engine refuses": {"    entrypoint: [/control/sh]\n    command: [-c, sleep 9999]\n", "no such file"},
		"the hook fails":     {"    command: [sleep, '9999']\n    post_start: [{command: 'sh -c \"test -e /control/sh || { echo no schema; exit 3; }\"'}]\n", "code 3: no schema"},
		"the command exits":  {"    command: [sh, -c, 'test -e /control/sh && exec sleep 9999; echo no schema; exit 1']\n", `exited as soon as it started, with code 1 and the output "no schema"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "services:\n  web:\n    image: IMAGE\n    volumes: ['CONTROL:/control', /scratch]\n"+c.more)
			shell := filepath.Join(p.dir, "sh")
			lab.Must(t, os.Symlink("/bin/sh", shell))
			p.compose("up", "--detach")
			lab.Must(t, os.Remove(shell))

			result, err := p.service("web").tryScale(3)
			mentions(t, fmt.Sprint(err), c.want)
			equal(t, "changed", result.Changed, false)
			equal(t, "containers", p.numbers("--all"), "1")
		})
	}
}

func TestOneFailedCloneCostsNoOther(t *testing.T) {
	t.Parallel()
	// The hook fails for whichever container takes the file away.
	p := upProject(t, idleService+"    volumes: ['CONTROL:/control']\n    post_start: [{command: [sh, -c, '! rm /control/fail']}]\n")
	lab.Write(t, p.dir, "fail", "")
	s := p.service("web")
	result, err := s.tryScale(4)
	mentions(t, fmt.Sprint(err), "post_start")
	equal(t, "the count reached", result.Count, 3)
	equal(t, "busy", observe(t, s).Busy, "")
}

func TestComposeServiceStaysStoppedOrDown(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService)
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 2\n"+steadyMemory))
	a.awaitReady(2)

	p.compose("stop")
	a.awaitCondition(scaler.ScalingDisabled, "does not start a stopped service")
	a.awaitSyncs(4)
	equal(t, "running after stop", p.running(), 0)
	p.compose("down")
	a.awaitCondition(scaler.FailedGetScale, "not found")
	a.awaitSyncs(2)
	equal(t, "containers after down", p.numbers("--all"), "")

	p.compose("up", "--detach")
	a.awaitReady(2)
}

func TestComposeIsLeftAloneWhileItWorks(t *testing.T) {
	t.Parallel()
	const (
		waitsForGo = "until test -e /control/go; do sleep 0.1; done"
		volumes    = "    volumes: ['CONTROL:/control']\n"
		slowSignal = "services:\n  web:\n    image: IMAGE\n    command: [sh, -c, \"trap '" + waitsForGo + "; exit' TERM; sleep 9999 & wait\"]\n    stop_grace_period: 5m\n" + volumes
		slowHook   = idleService + volumes + "    pre_stop: [{command: [sh, -c, '" + waitsForGo + "']}]\n"
	)
	for name, c := range map[string]struct {
		text, busy string
		command    []string
		after      string
	}{
		"recreating":         {slowSignal, "Compose is recreating", []string{"up", "--detach", "--force-recreate"}, "1"},
		"stopping":           {slowSignal, "someone is stopping", []string{"stop"}, ""},
		"stopping by USR1":   {strings.Replace(slowSignal, "TERM", "USR1", 1) + "    stop_signal: SIGUSR1\n", "someone is stopping", []string{"stop"}, ""},
		"running a pre_stop": {slowHook, "the pre_stop hook", []string{"down"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := upProject(t, c.text)
			s := p.service("web")
			wait := p.inBackground(c.command...)
			awaitEqual(t, "the service to be busy", func() bool { return strings.Contains(observe(t, s).Busy, c.busy) }, true)
			equal(t, "the count", observe(t, s).Count, 1)
			if _, err := s.tryScale(2); !errors.Is(err, targets.ErrBusy) {
				t.Errorf("got %v, want busy", err)
			}
			lab.Write(t, p.dir, "go", "")
			wait()
			equal(t, "running afterwards", p.numbers(), c.after)
		})
	}
}

func TestComposeTakesBackClonesOfAServiceThatWasStoppedMeanwhile(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService+"    volumes: ['CONTROL:/control']\n    post_start: [{command: [sh, -c, 'until test -e /control/go; do sleep 0.1; done']}]\n")
	gate := lab.Write(t, p.dir, "go", "")
	p.compose("up", "--detach")
	lab.Must(t, os.Remove(gate))

	s, failed := p.service("web"), make(chan error)
	version := observe(t, s).Version
	go func() {
		_, err := s.Scale(t.Context(), targets.Request{Count: 2, Version: version})
		failed <- err
	}()
	awaitEqual(t, "the clone", p.running, 2)
	p.docker.Run(t, "stop", p.container(1))
	lab.Write(t, p.dir, "go", "")
	if err := <-failed; !errors.Is(err, targets.ErrBusy) {
		t.Errorf("got %v, want busy", err)
	}
	p.awaitOnly("1")
}

func TestComposeGoesToZeroAndBackOnlyByOurDoing(t *testing.T) {
	t.Parallel()
	p, q := upProject(t, idleService), newQueue(t, "0")
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 0\n"+queueMetric), "--prometheus", q.URL)
	awaitEqual(t, "replicas", p.running, 0)
	q.set("20")
	a.awaitReady(2)
	q.set("0")
	a.awaitReady(0)
	equal(t, "the container that is kept", p.numbers("--all", replicasOnly), "1")

	// The user's own stop must hold, although our last write was to zero.
	q.set("")
	a.awaitCondition(noExternalData)
	p.compose("start")
	p.compose("stop")
	q.set("20")
	a.awaitCondition(scaler.ScalingDisabled)
	a.awaitSyncs(4)
	equal(t, "running", p.running(), 0)
}

func TestComposeRequestsSayWhereTheyCameFrom(t *testing.T) {
	t.Parallel()
	const limits = "limits: {cpus: '1.5', memory: 256M}"
	for name, c := range map[string]struct{ more, cpu, memory string }{
		"label": {"labels: {hpad.requests.cpu: 50m, hpad.requests.memory: 32Mi}\n    deploy: {resources: {reservations: {cpus: '0.25'}}}",
			"is 50m, from the label hpad.requests.cpu", "is 32Mi, from the label"},
		"reservation": {"deploy: {resources: {reservations: {cpus: '${CPUS:-0.25}', memory: 64M}, " + limits + "}}",
			"is 250m, from deploy.resources.reservations.cpus, by the default for ${CPUS}", "is 64Mi, from the memory reservation"},
		"limit": {"deploy: {resources: {" + limits + "}}", "is 1500m, from the CPU limit", "is 256Mi, from the memory limit"},
		"none":  {"", "no cpu request", "no memory request"},
		"typos": {"labels: {hpad.requests.cpu: half, hpad.requests.memory: 256m}", `"half" is not a quantity`, "write 256Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := upProject(t, idleService+"    "+c.more+"\n").service("web")
			mentions(t, s.note("CPURequest").Message, c.cpu)
			mentions(t, s.note("MemoryRequest").Message, c.memory)
		})
	}
}

func TestComposeSaysWhenItsFilesAreUnreadable(t *testing.T) {
	t.Parallel()
	lab.SkipOn(t, lab.Podman, noCopyEvent)
	// The proof that a clone lacks nothing is in the engine's last events, which other tests would push out.
	p := newProjectOn(t, lab.OwnDocker(t), idleService+"    secrets: [token]\n    deploy: {resources: {reservations: {cpus: '0.25'}, limits: {cpus: '2'}}}\nsecrets: {token: {environment: TOKEN}}\n")
	p.shell = []string{"TOKEN=s3cret"}
	p.compose("up", "--detach")
	lab.Must(t, os.Remove(p.file))

	// The limit must not stand in for the reservation: it would make the load look eight times smaller.
	a := startAgent(t, p.docker.Env(), p.policy("min_replicas = 2"))
	a.awaitLog("[WARN]", "cpu request is unknown", p.file)
	a.awaitReady(2)
	a.awaitCondition(scaler.ResourceMetric.FailureReason(), "no cpu request")
	equal(t, "the secret", p.shellIn(2, "cat /run/secrets/token"), "s3cret")
}

func TestPodsQueryFindsComposeReplicasByAddress(t *testing.T) {
	t.Parallel()
	p := upProject(t, workloadService)
	p.set(load{requests: 100})
	server := lab.OwnPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: web, static_configs: [{targets: ['%s:8080']}]}]",
		p.inspect(1, "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")))
	startAgent(t, p.docker.Env(), p.policy(`metric "Pods" "requests" {
    query         = "rate(http_requests_total[5s])"
    average_value = 1000
  }`), "--prometheus", server.URL).awaitAverages(100_000)
}

func TestARemovedReplicasLogOutlivesIt(t *testing.T) {
	t.Parallel()
	lab.SkipOn(t, lab.Podman, "it has no syslog driver")
	socket := filepath.Join(lab.Dir(t), "log")
	syslog, err := net.ListenPacket("unixgram", socket)
	lab.Must(t, err)
	defer syslog.Close()
	_, logging, _ := strings.Cut(readFile(t, "../docs/targets/compose.md"), "    logging:\n")
	logging, _, _ = strings.Cut(logging, "```")
	p := upProject(t, strings.Replace(idleService, "trap exit", "trap 'echo goodbye; exit'", 1)+"    logging:\n"+logging+"        syslog-address: unixgram://"+socket+"\n")
	s := p.service("web")
	s.scale(2)
	s.scale(1)
	p.awaitOnly("1")

	line := make([]byte, 1000)
	lab.Must(t, syslog.SetReadDeadline(time.Now().Add(lab.Patience)))
	n, _, err := syslog.ReadFrom(line)
	lab.Must(t, err)
	mentions(t, string(line[:n]), p.container(2), "goodbye")
}
