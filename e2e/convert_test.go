//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

func TestConvertWritesNoLivePolicyThatWouldActDifferently(t *testing.T) {
	t.Parallel()
	const cpu = `check "cpu" {
  query = "avg_cpu"
  strategy "target-value" { target = 70 }
}
`
	const alarm = `check "alarm" {
  source = "prometheus"
  query  = "up"
  strategy "threshold" { upper_bound = 1 }
}
`
	group := func(name, policy string) string {
		return fmt.Sprintf("group %q {\nscaling {\nmax = 5\npolicy {\n%s\n}\n}\n%s%s}\n", name, policy, quickUpdate, workloadTask)
	}
	j := newJobInOwnNamespace(t)
	j.submit(group("web", cpu) + group("lossy", cpu+alarm) + group("mistaken", "hpa { max_replica = 2 }"))
	convert := func(flags ...string) (string, error) {
		return lab.Output(j.nomad.Env(), append([]string{"hpad", "convert", "-o", "hcl", "--nomad-namespace", j.namespace}, flags...)...)
	}

	written, err := convert("--nomad-namespace", "mistyped")
	mentions(t, fmt.Sprint(err), "exit status 1", "group lossy, in namespace "+j.namespace+": not written", `not carried over: check "alarm"`,
		"group mistaken, in namespace "+j.namespace+": not converted", "namespace mistyped: not converted", "give --allow-loss")
	mentions(t, written, j.name+"/web")
	equal(t, "policies written", strings.Count(written, `hpa "`), 1)

	written, err = convert("--allow-loss")
	lab.Must(t, err)
	mentions(t, written, j.name+"/web", j.name+"/lossy")
}
