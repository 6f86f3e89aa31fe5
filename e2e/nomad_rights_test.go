//go:build e2e

package e2e

import (
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

func TestANamespaceThatTheTokenLosesIsAProblemAndNoEmptyList(t *testing.T) {
	t.Parallel()
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	// One with no allocation is in no list that needs read-job.
	const embedded = `group "web" {
  count = 0
  scaling {
    min = 0
    max = 4
    policy {
      hpa {
        min_replicas = 1
        ` + steadyMemory + `
      }
    }
  }
` + noDeployments + workloadTask + "}"
	j := newJob(t, nomad)
	j.namespace = "shop"
	nomad.Run(t, "namespace", "apply", j.namespace)
	j.submit(embedded)
	token := nomad.NewToken(t, lab.LeastCapabilities)
	allow := func(capabilities string) {
		nomad.AllowIn(t, map[string]string{api.DefaultNamespace: lab.LeastCapabilities, j.namespace: capabilities})
	}
	allow(lab.LeastCapabilities)
	env := append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID, "HPAD_NOMAD__DISCOVER=true")
	a := startAgentWith(t, env, "--state-dir", lab.Dir(t))
	a.awaitSyncs(2)

	const needs = `list-jobs and read-job in namespace "shop"`
	allow(`"list-jobs"`)
	// A new policy anywhere ends the list's wait, and the next list has the token's new rights.
	newJob(t, nomad).submit("group \"web\" {\ncount = 0\nscaling {\nmin = 0\nmax = 1\n}\n" + workloadTask + "}")
	a.awaitOutput("get", j.name, "FailedDiscovery", needs)
	a.awaitCondition(scaler.FailedGetScale, "read-job")
	equal(t, "policies removed", a.linesWith("policy removed"), 0)

	// The stored state tells a new start where to look, and so do the settings.
	lab.Must(t, a.Stop(syscall.SIGTERM))
	a.Restart(t)
	a.awaitOutput("get", "FailedDiscovery", needs)
	startAgentWith(t, env, "-c", lab.Write(t, lab.Dir(t), "hpad.yaml", "nomad: {namespaces: [shop]}")).awaitOutput("get", "FailedDiscovery", needs)

	allow(lab.LeastCapabilities)
	a.awaitSyncs(1)
	nomad.Run(t, "job", "stop", "-detach", "-purge", "-namespace", j.namespace, j.name)
	a.awaitLog("policy removed")

	nomad.AllowIn(t, map[string]string{"elsewhere": lab.LeastCapabilities})
	startAgentWith(t, env).awaitOutput("get", "FailedDiscovery", `namespace "default"`)
}
