//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

// deploy runs a command under `hpad deploy`.
func (a *agent) deploy(env []string, command ...string) {
	a.t.Helper()
	_, err := lab.Output(env, append([]string{"hpad", "deploy", "--address", a.client.Address, "--"}, command...)...)
	lab.Must(a.t, err)
}

// neverShrinks has no metric with data, so only the bounds and a deploy move its count.
const neverShrinks = `metric "External" "none" { average_value = 1 }`

func TestTheDeployCommandKeepsEveryComposeCount(t *testing.T) {
	t.Parallel()
	worker := strings.Replace(strings.TrimPrefix(idleService, "services:\n"), "web:", "worker:", 1)
	release := func(name string) string { return idleService + "    environment: {RELEASE: " + name + "}\n" + worker }
	p := newProject(t, release("one"))
	p.compose("up", "--detach", "--scale", "web=3", "--scale", "worker=2")
	policies := p.policy(neverShrinks) + "\n" + strings.ReplaceAll(p.policy(neverShrinks), `web"`, `worker"`)
	a := startAgent(t, p.docker.Env(), policies)
	a.awaitReady(3)
	workers := func() string { return p.compose("ps", "--quiet", "worker") }
	before := workers()

	p.write(release("two"))
	a.deploy(p.docker.Env(), "docker-compose", "-p", p.name, "-f", p.file, "up", "--detach", "--wait")
	equal(t, "the containers", p.running(), 5)
	equal(t, "the workers, which the release did not change", workers(), before)
	equal(t, "the release", p.shellIn(3, "echo $RELEASE"), "two")

	// Compose refuses --scale for a service that the command leaves out.
	a.deploy(p.docker.Env(), "docker-compose", "-p", p.name, "-f", p.file, "up", "--detach", "--no-deps", "web")
	a.awaitSyncs(2)
	equal(t, "the containers in the end", p.running(), 5)
	equal(t, "scales", a.linesWith("scaled:"), 0)
}

func TestTheDeployCommandKeepsANomadCount(t *testing.T) {
	t.Parallel()
	j := newJobInOwnNamespace(t)
	group := func(count int, release string) string {
		return fmt.Sprintf("group \"web\" {\ncount = %d\nmeta { release = %q }\n%s}", count, release, noDeployments+workloadTask)
	}
	j.submit(group(3, "one"))
	a := startAgent(t, j.nomad.Env(), j.policy(neverShrinks))
	a.awaitReady(3)
	a.deploy(j.nomad.Env(), "nomad", "job", "run", "-detach", lab.Write(t, j.dir, "shop.nomad.hcl", j.text(group(1, "two"))))
	mentions(t, j.nomad.Run(t, "job", "inspect", "-namespace", j.namespace, j.name), `"release": "two"`)
	a.awaitSyncs(2)
	equal(t, "the count", j.scaleStatus().Desired, 3)
	equal(t, "scales", a.linesWith("scaled:"), 0)
}

func TestTheDeployCommandKeepsASwarmCount(t *testing.T) {
	t.Parallel()
	s := deployStack(t, idleStack+quickRolls+"      replicas: 3\n")
	a := startAgent(t, s.Manager.Env(), policy("SwarmService", s.web, neverShrinks))
	a.awaitReady(3)
	next := "version: '3.8'\n" + strings.ReplaceAll(idleStack, "IMAGE", lab.Image) + quickRolls + "      replicas: 1\n      labels: {release: two}\n"
	a.deploy(s.Manager.Env(), "docker", "stack", "deploy", "--resolve-image", "never", "-c", lab.Write(t, s.dir, "next.yaml", next), s.name)
	equal(t, "the release and its count", s.inspect("{{.Spec.Labels.release}} "+swarmCount), "two 3")
	a.awaitSyncs(2)
	equal(t, "scales", a.linesWith("scaled:"), 0)
}
