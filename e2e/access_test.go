//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/internal/backend/prometheus"
	"hpad/internal/secret"
	"hpad/internal/testutil/testcert"
	"hpad/scaler"
)

func TestCommandsAndPrometheusGetInWithTheTokenOverTLS(t *testing.T) {
	t.Parallel()
	ca, dir := testcert.NewCA(t), lab.Dir(t)
	pair, token := ca.Issue(t), lab.Write(t, dir, "token", "first-s3cret\n")
	readToken := lab.Write(t, dir, "read-token", "reader-s3cret\n")
	config := lab.Write(t, dir, "hpad.yaml", fmt.Sprintf("token_file: token\nread_token_file: read-token\ntls: {cert: %q, key: %q}\nprocess: {web: {command: [sleep, '9999']}}", pair.Cert, pair.Key))
	a := startAgent(t, nil, policy("Process", "web", steadyMemory), "-c", config)
	address := a.client.Address
	a.client.Address, a.client.Token, a.client.CACert = "https://"+address, secret.Token{File: token}, ca.Cert
	a.awaitReady(1)

	hpad := func(token string, args ...string) string {
		return fmt.Sprint(lab.Output([]string{"HPAD_ADDR=" + a.client.Address, "HPAD_TOKEN=" + token}, append([]string{"hpad"}, args...)...))
	}
	mentions(t, hpad("first-s3cret", "get"), "is not trusted", "--ca-cert")
	mentions(t, hpad("", "pause", "web", "--ca-cert", ca.Cert), "needs its token")
	mentions(t, hpad("first-s3cret", "get", "--ca-cert", ca.Cert), "Process/web")
	mentions(t, hpad("reader-s3cret", "describe", "--ca-cert", ca.Cert), "Process/web")
	mentions(t, hpad("reader-s3cret", "pause", "web", "--ca-cert", ca.Cert), "this token is read-only")
	lab.Write(t, dir, "token", "second-s3cret\n")
	mentions(t, hpad("first-s3cret", "get", "--ca-cert", ca.Cert), "refuses this token")
	mentions(t, hpad("", "pause", "web", "--replicas", "2", "--token-file", token, "--ca-cert", ca.Cert), "paused")
	a.awaitReady(2)

	scrape := strings.NewReplacer("127.0.0.1:8642", address, "hpad-read-token", readToken, "hpad-ca.pem", ca.Cert).Replace(readFile(t, "../configs/prometheus/hpad.yml"))
	server, err := prometheus.New(prometheus.Config{URL: lab.OwnPrometheus(t, scrape).URL})
	lab.Must(t, err)
	lab.Await(t, "a scrape", func() error {
		if result, err := server.Query(t.Context(), "hpad_current_replicas == 2"); len(result) == 0 {
			return fmt.Errorf("no result: %w", err)
		}
		return nil
	})
	equal(t, "lines with a token", a.linesWith("s3cret"), 0)
}

func TestNomadOverMutualTLS(t *testing.T) {
	t.Parallel()
	nomad := lab.OwnNomad(t, lab.NomadOptions{MutualTLS: true, AllocationStats: true})
	j := runJob(t, nomad, quickUpdate+workloadTask)
	// Any use of memory asks for the maximum, so this needs the stats too.
	hungry := j.policy(`metric "Resource" "memory" { average_value = 1 }`)

	stranger := startAgent(t, append(nomad.Env(), "NOMAD_CLIENT_CERT=", "NOMAD_CLIENT_KEY="), hungry)
	stranger.awaitCondition(scaler.FailedGetScale, "certificate required")

	config := fmt.Sprintf("nomad: {address: %q, ca_cert: %q, client_cert: %q, client_key: %q, tls_server_name: server.global.nomad}",
		nomad.Address, nomad.TLS.CACert, nomad.TLS.ClientCert, nomad.TLS.ClientKey)
	startAgent(t, nil, hungry, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", config)).awaitReady(4)
	startAgent(t, nomad.Env(), hungry, "--dry-run").awaitReady(4)
}

func TestANomadTokenIsRotatedInItsFile(t *testing.T) {
	t.Parallel()
	nomad, dir := lab.OwnNomad(t, lab.NomadOptions{ACLs: true}), lab.Dir(t)
	j, q := runJob(t, nomad, quickUpdate+workloadTask), newQueue(t, "20")
	first, second := nomad.NewToken(t, lab.LeastCapabilities), nomad.NewToken(t, lab.LeastCapabilities)
	env := []string{"NOMAD_ADDR=" + nomad.Address, "HPAD_NOMAD__TOKEN_FILE=" + lab.Write(t, dir, "token", first.SecretID)}
	a := startAgent(t, env, j.policy(queueMetric), "--prometheus", q.URL, "--log-level", "debug")
	a.awaitReady(2)

	_, err := nomad.API.ACLTokens().Delete(first.AccessorID, nil)
	lab.Must(t, err)
	q.set("30")
	a.awaitLog("permission denied")
	equal(t, "the count with a deleted token", j.scaleStatus().Desired, 2)

	lab.Write(t, dir, "token", second.SecretID)
	a.awaitReady(3)
	equal(t, "lines with a token", a.linesWith(first.SecretID)+a.linesWith(second.SecretID), 0)
}

func TestAJobCannotAimItsScalingBlockAtAnother(t *testing.T) {
	t.Parallel()
	other := newJobInOwnNamespace(t)
	other.submit(`group "web" {` + "\n" + quickUpdate + workloadTask + "}")
	// No job file can set a block's Target, but the API takes one.
	j, _, err := other.nomad.API.Jobs().Info(other.name, &api.QueryOptions{Namespace: other.namespace})
	lab.Must(t, err)
	own := &job{other.control, other.nomad, other.namespace, uniqueName()}
	j.ID, j.Name, j.TaskGroups[0].Scaling = &own.name, &own.name, &api.ScalingPolicy{
		Min: new(int64(1)), Max: new(int64(4)), Enabled: new(true), Type: api.ScalingPolicyTypeHorizontal,
		Target: map[string]string{"Namespace": other.namespace, "Job": other.name, "Group": "web"},
		Policy: map[string]any{"hpa": map[string]int{"min_replicas": 2}},
	}
	_, _, err = own.nomad.API.Jobs().Register(j, &api.WriteOptions{Namespace: own.namespace})
	lab.Must(t, err)
	t.Cleanup(func() { own.nomad.Run(t, "job", "stop", "-detach", "-purge", "-namespace", own.namespace, own.name) })

	startAgentWith(t, append(own.nomad.Env(), "HPAD_NOMAD__DISCOVER=", "HPAD_NOMAD__NAMESPACES=["+own.namespace+"]")).awaitReady(2)
	equal(t, "the counts", fmt.Sprint(own.scaleStatus().Desired, other.scaleStatus().Desired), "2 1")
}

func TestAFailedCloneShowsNoneOfItsSecrets(t *testing.T) {
	t.Parallel()
	const tell = `[sh, -c, 'test -e /control/fail || %s; echo no $$PASSWORD $$HOOK $$(cat /run/secrets/key); exit 1']`
	for more, want := range map[string]string{
		"    command: " + fmt.Sprintf(tell, "exec sleep 9999"):                                                                            `"no [hidden] [hidden]"`,
		"    command: [sleep, '9999']\n    post_start: [{environment: [HOOK=s3cret-hook], command: " + fmt.Sprintf(tell, "exit 0") + "}]": "no [hidden] [hidden] [hidden]",
	} {
		p := newProject(t, `secrets: {key: {environment: KEY}}
services:
  web:
    image: IMAGE
    volumes: ['CONTROL:/control']
    environment: [PASSWORD=s3cret-variable]
    secrets: [key]
`+more)
		p.shell = []string{"KEY=s3cret-file"}
		p.compose("up", "--detach")
		lab.Write(t, p.dir, "fail", "")
		_, err := p.service("web").tryScale(2)
		mentions(t, fmt.Sprint(err), want)
	}
}
