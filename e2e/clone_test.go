//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose-spec/compose-go/v2/types"

	"hpad/e2e/internal/lab"
	"hpad/internal/tree"
	"hpad/targets"
	"hpad/targets/swarm"
)

// everyKey spreads the keys of a service over as few services as their conflicts allow.
const everyKey = `include: ["${PARTS}/peer.yaml"]
x-usual: &usual
  image: IMAGE
  command: [sh, -c, "trap exit TERM INT; sleep 9999 & wait"]
  healthcheck: {test: [CMD, test, -e, /bin/sh], interval: 1s, timeout: 20s, retries: 9}
services:
  web:
    <<: *usual
    extends: {file: "${PARTS}/base.yaml", service: base}
    image: TAG
    entrypoint: [""]
    annotations: {team: shop}
    attach: false
    cap_add: [NET_ADMIN]
    cap_drop: [MKNOD]
    cgroup: host
    cgroup_parent: /hpad-clones
    configs: [motd, {source: motd, target: /etc/app/motd, mode: 0o440, uid: "7", gid: "8"}]
    cpu_period: 50000
    cpu_quota: 40000
    cpu_shares: 512
    cpuset: "0"
    depends_on: [peer]
    device_cgroup_rules: ["c 1:3 mr"]
    devices: ["/dev/null:/dev/nothing"]
    dns: [127.0.0.53]
    dns_opt: [ndots:2]
    dns_search: [shop.test]
    domainname: shop.test
    env_file: parts/web.env
    environment: {COLOUR: "${SHADE}", UNSET: null}
    expose: ["9000"]
    external_links: ["PROJECT-peer-1:outside"]
    extra_hosts: ["db=127.0.0.9"]
    group_add: ["44"]
    hostname: front
    init: false
    isolation: default
    label_file: parts/web.labels
    labels: {tier: front}
    links: ["peer:friend"]
    logging: {driver: json-file, options: {max-size: 1m}}
    mem_limit: 64m
    mem_reservation: 32m
    mem_swappiness: 10
    memswap_limit: 128m
    networks:
      default: {aliases: [shop], priority: 9, link_local_ips: [169.254.8.8]}
      back: {aliases: [api]}
    oom_kill_disable: true
    oom_score_adj: 100
    pids_limit: 99
    ports: ["8080"]
    pre_stop: [{command: [touch, /stopping]}]
    profiles: [day]
    pull_policy: never
    restart: on-failure:3
    runtime: runc
    secrets: [token, key]
    security_opt: [no-new-privileges]
    shm_size: 8m
    stdin_open: true
    stop_grace_period: 7s
    stop_signal: SIGINT
    sysctls: {net.ipv4.ip_default_ttl: 33}
    tmpfs: ["/cache:size=1m"]
    tty: true
    ulimits: {nofile: {soft: 500, hard: 600}}
    user: root
    volumes: ["data:/data", "CONTROL:/control:ro", /scratch, {type: tmpfs, target: /quick}]
    working_dir: /etc
    scale: 2
  sidecar:
    <<: *usual
    image: TAG
    entrypoint: []
    cpus: 0.5
    ipc: service:peer
    network_mode: service:peer
    pid: service:peer
    read_only: true
    userns_mode: host
    volumes_from: [peer]
    scale: 2
  tool:
    <<: *usual
    deploy: {replicas: 2, resources: {limits: {cpus: "0.5", pids: 50}, reservations: {memory: 16m}}}
    mac_address: 02:42:ac:11:00:42
    network_mode: bridge
    use_api_socket: true
    uts: host
networks: {back: {}}
volumes: {data: {}}
configs:
  motd: {content: "hello ${SHADE}"}
secrets:
  token: {environment: TOKEN}
  key: {file: CONTROL/load}
`

const (
	onWindows  = "only Windows has it; a clone copies the HostConfig that holds it"
	beforeRuns = "it decides which image Compose runs, and a clone runs the template's"
	obsolete   = "Compose's schema no longer takes it"
	needsHost  = "it needs hardware, a kernel or rights that the lab lacks; a clone copies the HostConfig that holds it"
)

// keysNotCompared has the reason for each key that everyKey lacks.
var keysNotCompared = map[string]string{
	"name":           "it is the service's key in the file",
	"container_name": "it allows no second container: see TestComposeObstaclesAreReportedBeforeAnyWrite",
	"provider":       "such a service has no container",
	"develop":        "only `docker compose watch` reads it",
	"models":         "it needs a model runner, and reaches the container as its environment",
	"pre_start":      "Compose runs it once for a service, not for an added replica; with per_replica, hpad adds none",
	"umask":          "hpad adds no replica: see TestASettingThatNoCloneCanHaveIsNamed in internal/composefile",

	"build": beforeRuns, "platform": beforeRuns, "pull_refresh_after": beforeRuns,
	"cpu_count": onWindows, "cpu_percent": onWindows, "credential_spec": onWindows,
	"dockerfile": obsolete, "log_driver": obsolete, "log_opt": obsolete, "net": obsolete, "volume_driver": obsolete,
	"cpu_rt_period": needsHost, "cpu_rt_runtime": needsHost, "gpus": needsHost, "storage_opt": needsHost,
	"blkio_config": needsHost, "privileged": needsHost,
}

// notOnPodman finds the links, which Podman refuses, and the address, which it does not show.
var notOnPodman = regexp.MustCompile(`(?m)^    (links|external_links|mac_address):.*\n`)

const everyKeysBase = `services:
  base:
    post_start: [{command: "sh -c 'echo ${SHADE} > /hooked'"}]
`

func TestEveryServiceKeyIsComparedOrHasAReason(t *testing.T) {
	t.Parallel()
	compared := map[string]bool{}
	for _, text := range []string{everyKey, everyKeysBase} {
		for _, service := range tree.Read("compose.yaml", strings.NewReader(text)).Documents[0].Get("services").Entries() {
			for _, f := range service.Value.Fields {
				compared[f.Key] = true
			}
		}
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[types.ServiceConfig]()) {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if isKey := key != "" && key != "-" && key != "#extensions"; isKey && compared[key] == (keysNotCompared[key] != "") {
			t.Errorf("%s must be either in everyKey or in keysNotCompared", key)
		}
	}
}

func TestACloneIsTheSameAsComposesOwnReplica(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	tag := "lab/" + p.name + ":1"
	p.docker.ImportProgram(t, lab.Program{Tag: tag, Name: "workload", IsEntrypoint: true})
	text := strings.NewReplacer("TAG", tag, "PROJECT", p.name).Replace(everyKey)
	if lab.ChosenEngine() == lab.Podman {
		text = notOnPodman.ReplaceAllString(text, "")
		text = strings.Replace(text, "entrypoint: []", `entrypoint: [""]`, 1) // it takes an empty list for no setting
	}
	p.write(text)
	dir := filepath.Dir(p.file)
	lab.Must(t, os.Mkdir(dir+"/parts", 0o755))
	for name, text := range map[string]string{
		".env":             "PARTS=parts",
		"parts/base.yaml":  everyKeysBase,
		"parts/peer.yaml":  strings.NewReplacer("web", "peer", "IMAGE", lab.Image).Replace(idleService) + "    ipc: shareable\n    volumes: [/shared]\n",
		"parts/web.env":    "FROM_FILE=yes",
		"parts/web.labels": "from.file=yes",
	} {
		lab.Write(t, dir, name, text)
	}
	// Compose mounts this path whatever the engine's address is. The lab has a /run of its own, so a plain file stands in.
	if run, _ := filepath.EvalSymlinks("/var/run"); os.Getenv("HPAD_LAB") == "" || run != "/run" {
		t.Fatal("this test needs the lab's private /run")
	}
	lab.Write(t, "/run", "docker.sock", "")
	// DOCKER_CONFIG keeps the credentials of whoever runs the test out of the containers.
	p.shell = []string{"SHADE=teal", "TOKEN=s3cret", "DOCKER_CONFIG=" + dir}
	p.compose("--profile", "day", "up", "--detach")

	// Each service's third replica is first a clone, and then Compose's own.
	services, clones := []string{"web", "sidecar", "tool"}, map[string]map[string]string{}
	for _, name := range services {
		p.service(name).scale(3)
		clones[name] = p.describe(name, 3)
	}
	p.docker.Run(t, "rm", "--force", "--volumes", p.name+"-web-3", p.name+"-sidecar-3", p.name+"-tool-3")
	p.compose("--profile", "day", "up", "--detach", "--no-recreate", "--scale", "web=3", "--scale", "sidecar=3", "--scale", "tool=3")
	for _, name := range services {
		own, clone := p.describe(name, 3), clones[name]
		either := maps.Clone(own)
		maps.Copy(either, clone)
		for _, field := range slices.Sorted(maps.Keys(either)) {
			equal(t, name+": "+field, clone[field], own[field])
		}
	}
	mentions(t, clones["web"]["files"], "hello teal", "s3cret", "/hooked")

	// Not each release of Compose gets as far as copying the credentials of use_api_socket.
	const credentials = "/run/secrets/docker/config.json"
	p.shellInContainer(p.name+"-tool-3", "busybox mkdir -p /run/secrets/docker; echo auths > "+credentials)
	p.service("tool").scale(4)
	equal(t, "the credentials", p.shellInContainer(p.name+"-tool-4", "cat "+credentials), "auths")
}

// ownFields differ between any two replicas, or are hpad's marks on a clone.
var ownFields = []string{
	"Config.Labels.hpad.",
	".EndpointID", ".IPAddress", "Networks.MacAddress", "Networks.DNSNames",
}

// describe flattens all that the engine and the container's own files show of a replica, without its identity.
func (p *project) describe(service string, number int) map[string]string {
	p.t.Helper()
	name := fmt.Sprintf("%s-%s-%d", p.name, service, number)
	text := p.docker.Run(p.t, "inspect", "--format", "{{json .}}", name)
	text = strings.ReplaceAll(text, p.docker.Run(p.t, "inspect", "--format", "{{.Id}}", name)[:12], "ID")
	// An anonymous volume is each replica's own, and so is a host port that the engine chose.
	scratch := p.docker.Run(p.t, "inspect", "--format", `{{range .Mounts}}{{if eq .Destination "/scratch"}}{{.Name}}{{end}}{{end}}`, name)
	if scratch != "" {
		text = strings.ReplaceAll(text, scratch, "ANONYMOUS")
	}
	text = regexp.MustCompile(`"HostPort":"\d{5}"`).ReplaceAllString(text, `"HostPort":""`)
	var c struct {
		Path, Image, AppArmorProfile string
		Args                         []string
		Config, HostConfig           any
		Mounts                       []struct {
			Type, Name, Source, Destination, Mode string
			RW                                    bool
		}
		NetworkSettings struct{ Networks map[string]map[string]any }
	}
	lab.Must(p.t, json.Unmarshal([]byte(text), &c))
	fields := map[string]string{"process": fmt.Sprint(c.Path, c.Args, c.Image, c.AppArmorProfile)}
	flatten(fields, "Config", c.Config)
	flatten(fields, "HostConfig", c.HostConfig)
	for network, endpoint := range c.NetworkSettings.Networks {
		flatten(fields, network+".Networks", endpoint)
	}
	for _, m := range c.Mounts {
		fields["Mounts."+m.Destination] = fmt.Sprint(m)
	}
	fields["files"] = p.shellInContainer(name, `for f in /hooked /motd /etc/app/motd /run/secrets/* /run/secrets/docker/*; do
  if test -f $f; then stat -c '%n %a %u %g' $f; cat $f; fi
done`)
	// Podman does not show all that it has applied.
	fields["kernel"] = p.shellInContainer(name, `cat /proc/sys/net/ipv4/ip_default_ttl /proc/1/limits /proc/1/oom_score_adj; echo /dev/no* /sys/class/net/*
busybox grep -E '^(Cap|NoNewPrivs|Seccomp:|Groups)' /proc/1/status
busybox cut -d ' ' -f 2,3 /proc/1/mounts | busybox sort
cat /sys/fs/cgroup/devices/devices.list /sys/fs/cgroup/memory/memory.swappiness || true`)
	for field := range fields {
		if slices.ContainsFunc(ownFields, func(own string) bool { return strings.Contains(field, own) }) {
			delete(fields, field)
		}
	}
	return fields
}

// flatten leaves out what is empty, since the engine writes that in several ways, and sorts the lists that Compose makes from maps.
func flatten(fields map[string]string, path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, inner := range value {
			flatten(fields, path+"."+key, inner)
		}
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, fmt.Sprint(item))
		}
		if !strings.HasSuffix(path, "Cmd") && !strings.HasSuffix(path, "Entrypoint") {
			slices.Sort(items)
		}
		if len(items) > 0 {
			fields[path] = fmt.Sprintf("%q", items)
		}
	default:
		fields[path] = fmt.Sprint(value)
	}
}

// awaitHold waits for a note with the words, and checks that a scale-up then adds nothing.
func (s service) awaitHold(words ...string) {
	s.t.Helper()
	lab.Await(s.t, "the note, and a scale-up that is held", func() error {
		if note := s.note("ComposeFiles"); !note.Warning || !hasAll(note.Message, words...) {
			return fmt.Errorf("the note is %+v", note)
		}
		if _, err := s.tryScale(2); !errors.Is(err, targets.ErrBusy) || !strings.Contains(err.Error(), "may differ") {
			return fmt.Errorf("the scale-up gave %w", err)
		}
		return nil
	})
}

const quickToProve = "    healthcheck: {test: [CMD, test, -e, /bin/sh], interval: 1s}\n"

func TestNoCloneStartsThatMayDifferFromItsService(t *testing.T) {
	t.Parallel()
	lab.SkipOn(t, lab.Podman, noCopyEvent)
	// The engine recalls only its last events, and other tests would push these out.
	docker := lab.OwnDocker(t)
	body := strings.TrimPrefix(idleService, "services:\n  web:\n") + "    network_mode: none\n    healthcheck: {test: [CMD, test, -e, /bin/sh], interval: 5s}\n"
	p := newProjectOn(t, docker, "include: ['${PART}']\nservices:\n"+
		"  plain:\n"+body+"    secrets: [token]\n"+
		"  hooked:\n"+body+"    post_start: [{command: [touch, /hooked]}]\n"+
		"  inline:\n"+body+"    configs: [motd]\n"+
		"  vouched:\n"+body+"    labels: {hpad.self-contained: 'true'}\n"+
		"secrets: {token: {environment: TOKEN}}\n")
	dir := filepath.Dir(p.file)
	lab.Write(t, dir, "part.yaml", "configs: {motd: {content: hello}}")
	p.shell = []string{"PART=part.yaml", "TOKEN=s3cret"}
	p.compose("up", "--detach")
	p.shellInContainer(p.name+"-vouched-1", "touch /by-hand")

	plain, hooked, inline := p.service("plain"), p.service("hooked"), p.service("inline")
	plain.scale(2)
	equal(t, "the secret", p.shellInContainer(p.name+"-plain-2", "cat /run/secrets/token"), "s3cret")
	hooked.awaitHold("${PART}", "may be a post_start hook", "hpad.self-contained=true")
	inline.awaitHold("${PART}", "were copied into")
	p.service("vouched").scale(2)
	equal(t, "the containers", len(p.containers("--all")), 6)

	lab.Write(t, dir, ".env", "PART=part.yaml")
	hooked.scale(2)
	inline.scale(2)
	p.shellInContainer(p.name+"-hooked-2", "test -e /hooked")
	equal(t, "the config", p.shellInContainer(p.name+"-inline-2", "cat /motd"), "hello")
}

func TestADatabaseIsNotClonedOntoItsOwnData(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	tag := "lab/" + p.name + ":1"
	p.docker.ImportWithVolume(t, tag, "/data")
	body := strings.Replace(strings.TrimPrefix(idleService, "services:\n  web:\n"), "IMAGE", tag, 1) + quickToProve
	const wantsTwo = "    x-hpa: {minReplicas: 2, maxReplicas: 2, " + idleMemory
	p.write("services:\n" +
		"  named:\n" + body + wantsTwo + "}\n    volumes: ['data:/data']\n" +
		"  bound:\n" + body + wantsTwo + "}\n    volumes: ['CONTROL:/data/main']\n" +
		"  forbidden:\n" + body + wantsTwo + "}\n    labels: {hpad.scale: 'false'}\n" +
		"  meant:\n" + body + wantsTwo + ", allowSharedVolumes: true}\n    volumes: ['data:/data']\n" +
		"  reader:\n" + body + wantsTwo + "}\n    volumes: ['data:/data:ro', 'CONTROL:/database']\n" +
		"  anonymous:\n" + body + wantsTwo + "}\n" +
		"  lender:\n" + body + "    volumes: [/spare]\n" +
		"  borrower:\n" + body + wantsTwo + "}\n    volumes_from: [lender]\n" +
		"  plain:\n" + strings.Replace(body, tag, "IMAGE", 1) + "    volumes: [/spare]\n" +
		"  guest:\n" + body + wantsTwo + "}\n    volumes_from: [plain]\n" +
		"volumes: {data: {}}\n")
	p.compose("up", "--detach")
	a := startDiscoveringIn(t, p)
	counts := func() string { return strings.ReplaceAll(strings.Join(p.containers("--all"), " "), p.name+"-", "") }
	const want = "anonymous-1 anonymous-2 borrower-1 bound-1 forbidden-1 guest-1 guest-2 lender-1 meant-1 meant-2 named-1 plain-1 reader-1 reader-2"
	awaitEqual(t, "the containers", counts, want)
	a.awaitOutput("get", "mount at /data,", "mount at /data/main,", "allowSharedVolumes: true", "hpad.scale=false")
	a.awaitSyncs(3)
	equal(t, "the containers", counts(), want)
}

func TestASwarmDatabaseIsNotScaledOntoItsOwnData(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	tag := "lab/" + s.name + ":1"
	s.Manager.ImportWithVolume(t, tag, "/data")
	text := strings.Replace(idleService, "IMAGE", tag, 1) + "    volumes: ['CONTROL:/data']\n" + onManager
	s.deploy(text)
	a := startAgent(t, s.Manager.Env(), s.policy("min_replicas = 2\n"+steadyMemory))
	a.awaitOutput("get", "mount at /data,", "allowSharedVolumes: true")
	a.awaitReady(1)
	a.awaitSyncs(3)
	equal(t, "the count", s.inspect(swarmCount), "1")

	meant := swarm.New(s.service(s.web), nil, swarm.AllowSharedVolumes(true))
	equal(t, "the bounds where sharing is meant", observe(t, meant).Bounds, nil)
	s.deploy(text + "      labels: {hpad.scale: 'false'}\n")
	a.awaitOutput("get", "hpad.scale=false")
}
