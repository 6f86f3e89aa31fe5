//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	backend "hpad/internal/backend/nomad"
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

func TestTheShippedACLPolicyHasEachNeededRightAndNoOther(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	shipped := regexp.MustCompile(`(?m)^#.*`).ReplaceAllString(readFile(t, "../configs/nomad/hpad.acl.hcl"), "")
	token := tokenWith(t, nomad, "hpad", shipped)
	cluster, err := backend.New(t.Context(), backend.Config{Address: nomad.Address, Token: token.SecretID})
	lab.Must(t, err)
	needed := func(rules string) (rights, fixes string) {
		applyRules(t, nomad, "hpad", rules)
		missing, err := cluster.MissingRights(t.Context(), backend.Work{Namespaces: []string{""}, Searches: true, StorePath: "hpad"})
		lab.Must(t, err)
		for _, right := range missing {
			if !right.Optional {
				rights += right.Right + ";"
				fixes += right.Fix + "\n"
			}
		}
		return rights, fixes
	}

	rights, _ := needed(example(t, "targets/nomad.md", "hcl nomad-acl"))
	equal(t, "missing from the documented policy, which is not for --ha", strings.ReplaceAll(rights, " on the variables hpad/*", ""), "read;write;destroy;")
	for _, rules := range []string{shipped, strings.Replace(shipped, `"default"`, `"*"`, 1), strings.Replace(shipped, `"hpad/*"`, `"*"`, 1)} {
		rights, _ := needed(rules)
		equal(t, "missing from "+rules, rights, "")
		for _, list := range regexp.MustCompile(`\[(.*)\]`).FindAllStringSubmatch(rules, -1) {
			for capability := range strings.SplitSeq(list[1], ", ") {
				less := regexp.MustCompile(capability+`,?`).ReplaceAllString(rules, "")
				rights, fixes := needed(less)
				equal(t, "missing without "+capability, strings.Replace(rights, " on the variables hpad/*", "", 1), strings.Trim(capability, `"`)+";")
				rights, _ = needed(less + fixes)
				equal(t, "missing from "+less+fixes, rights, "")
			}
		}
	}

	// A dry run names each right, and only reads.
	j := submitEmbedded(t, nomad, api.DefaultNamespace, steadyMemory)
	applyRules(t, nomad, "hpad", `namespace "default" { policy = "read" }`)
	address := behindProxy(t, nomad.Address, func(r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("a dry run sent %s %s", r.Method, r.URL)
		}
	})
	elsewhere := policy("NomadGroup", "api/web", `namespace = "shop"`)
	dry := startAgent(t, []string{"NOMAD_ADDR=" + address, "NOMAD_TOKEN=" + token.SecretID, "HPAD_NOMAD__DISCOVER=true"}, elsewhere, "--dry-run", "--ha")
	dry.awaitLog("[WARN]", "MissingRight", "namespace=shop", "right=read-job")
	dry.awaitLog("[WARN]", "namespace=default", "right=scale-job", "every scale fails")
	dry.awaitLog("[WARN]", "write on the variables hpad/*")
	dry.awaitLog("[INFO]", "right=tag-job-version")
	dry.awaitOutput("get -n shop", "MissingRight", `namespace "shop" { capabilities = ["scale-job"] }`)
	mentions(t, dry.get("/metrics"), `hpad_policy_problems{namespace="shop",reason="MissingRight"} 3`)

	// With the shipped policy alone, an agent finds a policy, leads, scales, and deletes a record.
	applyRules(t, nomad, "hpad", shipped)
	nomad.Run(t, "var", "put", "hpad/policies/torn", "version=1", "record=AAAA")
	a := startAgentWith(t, append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID, "HPAD_NOMAD__DISCOVER=true"), "--ha")
	a.awaitSyncs(1)
	a.awaitOutput(fmt.Sprintf("pause %s.web --replicas 1", j.name), "paused")
	a.awaitReady(1)
	equal(t, "the damaged record", nomad.Run(t, "var", "list", "-out", "terse", "hpad/policies/torn"), "")
	equal(t, "refusals", a.linesWith("MissingRight")+a.linesWith("[WARN]", "permission denied")+a.linesWith("[ERROR]", "permission denied"), 0)
}
