//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/server/api"
)

// inFolder returns the arguments that run hpad with a working directory of its own.
func inFolder(dir string, args ...string) []string {
	return append([]string{"sh", "-c", `cd "$0" && exec hpad "$@"`, dir}, args...)
}

func runInit(t *testing.T, env []string, dir string) string {
	t.Helper()
	report, err := lab.Output(env, inFolder(dir, "init")...)
	lab.Must(t, err)
	t.Log(report)
	return report
}

// startPlainAgent gives the agent no flag. Its variables only keep it apart from other tests, and make it quick.
func startPlainAgent(t *testing.T, env []string, dir string) *agent {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", lab.Port())
	env = append([]string{"HPAD_LISTEN=" + address, "HPAD_SYNC_PERIOD=1s", "XDG_STATE_HOME=" + lab.Dir(t)}, env...)
	a := &agent{lab.Start(t, env, inFolder(dir, "agent")...), t, api.Client{Address: address}}
	t.Cleanup(func() {
		if err := a.Stop(syscall.SIGTERM); err != nil || t.Failed() {
			t.Errorf("the agent ended with %v, and logged:\n%s", err, a.Log())
		}
	})
	return a
}

// asCurrentContext leads hpad to an engine without naming it, as the default socket would.
func asCurrentContext(t *testing.T, docker *lab.Docker) []string {
	t.Helper()
	config := lab.Dir(t)
	lab.Write(t, config, "config.json", `{"currentContext": "lab"}`)
	meta := filepath.Join(config, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("lab"))))
	lab.Must(t, os.MkdirAll(meta, 0o755))
	lab.Write(t, meta, "meta.json", fmt.Sprintf(`{"Endpoints": {"docker": {"Host": %q}}}`, docker.Host))
	return []string{"DOCKER_CONFIG=" + config}
}

func TestInitAndAPlainAgentScaleAComposeProjectAndNoOther(t *testing.T) {
	t.Parallel()
	const idle = `{image: IMAGE, command: [sleep, "9999"], init: true, network_mode: none`
	stranger := upProject(t, "services:\n  web: "+idle+", x-hpa: {minReplicas: 2, maxReplicas: 3}}\n")
	// The project gets its name from -p, and more replicas than its file asks for.
	p := newProject(t, workloadService+`    deploy: {resources: {reservations: {cpus: "0.02"}}}
  mail: `+idle+`, x-hpa: {minReplicas: 2, maxReplicas: 3}}
  named: `+idle+`, container_name: `+uniqueName()+`}
  ledger: `+idle+`, volumes: ["ledger:/ledger"]}
volumes: {ledger: {}}
`)
	p.compose("up", "--detach", "--scale", "web=2")
	dir, env := filepath.Dir(p.file), asCurrentContext(t, p.docker)

	mentions(t, runInit(t, env, dir), "Compose project "+p.name, "web: wrote hpad-policies/web.yaml: 2 to 5 replicas, at 70%",
		"mail: already has a policy, in compose.yaml:8", "compose.yaml:9: container_name", "compose.yaml:10: its replicas would all write to the mount at /ledger")

	p.set(load{millicores: 120})
	a := startPlainAgent(t, env, dir)
	a.awaitLog("using the policies of this folder", "hpad-policies, compose.yaml")
	count := func(service string) func() int {
		return func() int { return strings.Count(strings.Join(p.containers(), " "), p.name+"-"+service+"-") }
	}
	awaitEqual(t, "the replicas of mail", count("mail"), 2)
	a.awaitLog("scaled", "policy=web", "from=2")
	equal(t, "the web replicas have grown", count("web")() > 2, true)
	equal(t, "the other project's replicas", stranger.running(), 1)
	equal(t, "log lines about the other project", a.linesWith(stranger.name+"/"), 0)
}

func TestInitAndAPlainAgentScaleANomadJob(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	body := "group \"web\" {\ncount = %d\n" + quickUpdate + workloadTask + "}"
	j.submit(fmt.Sprintf(body, 2))
	awaitEqual(t, "the replicas", j.running, 2)
	dir := lab.Dir(t)
	lab.Write(t, dir, "shop.nomad.hcl", j.text(fmt.Sprintf(body, 1)))
	// The cluster is shared, and the other tests' jobs have policies too.
	env := append(j.nomad.Env(), "HPAD_NOMAD__DISCOVER=false")

	mentions(t, runInit(t, env, dir), "web: wrote hpad-policies/"+j.name+".web.yaml: 2 to 5 replicas, at 70%")

	j.set(load{millicores: 120})
	startPlainAgent(t, env, dir).awaitLog("scaled", "from=2")
	equal(t, "the count has grown", j.scaleStatus().Desired > 2, true)
}
