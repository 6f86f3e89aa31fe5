//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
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
	withVolume := uniqueName()
	// The project gets its name from -p, and more replicas than its file asks for.
	p := newProject(t, workloadService+`    deploy: {resources: {reservations: {cpus: "0.02"}}}
  mail: `+idle+`, x-hpa: {minReplicas: 2, maxReplicas: 3}}
  named: `+idle+`, container_name: `+uniqueName()+`}
  ledger: `+idle+`, volumes: ["ledger:/ledger"]}
  keeper: `+strings.Replace(idle, "IMAGE", withVolume, 1)+`}
volumes: {ledger: {}}
`)
	p.docker.Run(t, "commit", "--pause=false", "--change", "VOLUME /srv/books", stranger.container(1), withVolume)
	p.compose("up", "--detach", "--scale", "web=2")
	dir, env := filepath.Dir(p.file), asCurrentContext(t, p.docker)

	mentions(t, runInit(t, env, dir), "Compose project "+p.name, "web: wrote hpad-policies/web.yaml: 2 to 5 replicas, at 70%",
		"mail: already has a policy, in compose.yaml:8", "compose.yaml:9: container_name", "compose.yaml:10: its replicas would all write to the mount at /ledger",
		"compose.yaml:11: its image keeps data in the VOLUME /srv/books")

	// Another folder's project only shares the name.
	namesake := lab.Dir(t)
	lab.Write(t, namesake, "compose.yaml", "name: "+p.name+"\nservices: {web: {image: shop}}\n")
	_, err := lab.Output(env, inFolder(namesake, "init")...)
	mentions(t, fmt.Sprint(err), "was started from "+dir)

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

func TestAPolicyInALateOverrideIsPointedOutUntilItApplies(t *testing.T) {
	t.Parallel()
	p := upProject(t, "services:\n  web: {image: IMAGE, command: [sleep, '9999'], init: true, network_mode: none}\n")
	dir, env := filepath.Dir(p.file), asCurrentContext(t, p.docker)
	lab.Write(t, dir, "compose.override.yaml", "services:\n  web: {x-hpa: {minReplicas: 2, maxReplicas: 3}}\n")
	const advice = "docker compose up -d --force-recreate web"
	mentions(t, runInit(t, env, dir), "web: already has a policy, in compose.override.yaml:2", advice, "Nothing was written")
	a := startPlainAgent(t, env, dir)
	a.awaitLog("is not in effect", advice)

	p.compose("--file", filepath.Join(dir, "compose.override.yaml"), "up", "--detach", "--force-recreate", "web")
	awaitEqual(t, "the replicas", p.running, 2)
}

func TestInitAndAPlainAgentScaleANomadJob(t *testing.T) {
	t.Parallel()
	j := newJob(t, lab.SharedNomad(t))
	body := "group \"web\" {\ncount = %d\n" + quickUpdate + workloadTask + "}"
	j.submit(fmt.Sprintf(body, 2))
	awaitEqual(t, "the replicas", j.running, 2)
	dir := lab.Dir(t)
	lab.Write(t, dir, "shop.nomad.hcl", j.text(fmt.Sprintf(body, 1)))
	lab.Write(t, dir, "retired.nomad", `job "retired" {`+"\n"+`group "web" {}`+"\n}")
	const carrier = "group \"web\" {\nscaling {\nmin = 1\nmax = 3\npolicy {\nhpa { min_replicas = 2 }\n}\n}\n" + quickUpdate + workloadTask + "}"
	// Other tests' agents search only the namespaces that they name.
	mine, stranger := newJobInOwnNamespace(t), newJob(t, j.nomad)
	stranger.namespace = mine.namespace
	mine.submit(carrier)
	stranger.submit(carrier)
	lab.Write(t, dir, "mail.nomad", mine.text(carrier))
	serveAtDefaultAddress(t, j.nomad)

	mentions(t, runInit(t, nil, dir), "web: wrote hpad-policies/"+j.name+".web.yaml: 2 to 5 replicas, at 70%",
		"web: already has a policy, in mail.nomad", "in retired.nomad\n  (left out")

	j.set(load{millicores: 120})
	a := startPlainAgent(t, nil, dir)
	a.awaitLog("scaled", "policy="+j.name+".web", "from=2")
	equal(t, "the count has grown", j.scaleStatus().Desired > 2, true)
	awaitEqual(t, "the replicas of the job that carries its policy", mine.running, 2)
	equal(t, "the other job's count", stranger.scaleStatus().Desired, 1)
}

// serveAtDefaultAddress lets hpad reach a cluster that it was not told of. The tests' network is private, and no other test uses the port.
func serveAtDefaultAddress(t *testing.T, nomad *lab.Nomad) {
	t.Helper()
	address, err := url.Parse(nomad.Address)
	lab.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:4646")
	lab.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := &http.Server{Handler: proxy}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}
