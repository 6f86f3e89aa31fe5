//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

func TestAFileTakesAPausedSleepingWorkloadOverFromItsOwnPolicy(t *testing.T) {
	t.Parallel()
	const sleeps = "min_replicas = 0\nactivation { idle_seconds = 2 }\n" + redisMetric
	// Each returns what finds the embedded policy, and the file's policy for the same workload.
	for name, deploy := range map[string]func(t *testing.T) (env []string, policy string){
		"nomad": func(t *testing.T) ([]string, string) {
			j := newJobInOwnNamespace(t)
			j.submit(fmt.Sprintf("group \"web\" {\ncount = 1\nscaling {\nmin = 0\nmax = 4\npolicy {\nhpa {\n%s\n}\n}\n}\n%s}", sleeps, noDeployments+workloadTask))
			return append(j.nomad.Env(), "HPAD_NOMAD__DISCOVER=true", "HPAD_NOMAD__NAMESPACES=["+j.namespace+"]"), j.policy(sleeps)
		},
		"compose": func(t *testing.T) ([]string, string) {
			p := upProject(t, idleService+sleepyComposeKey)
			return append(p.docker.Env(), "HPAD_DOCKER__DISCOVER=true", "HPAD_DOCKER__PROJECTS=["+p.name+"]"), p.policy(sleeps)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, policy := deploy(t)
			env = append(env, "XDG_STATE_HOME="+lab.Dir(t))
			queue, folder := lab.OwnRedis(t), lab.Dir(t)
			first := startAgentWith(t, env, "--redis", queue.URL)
			first.awaitReady(0)
			first.awaitOutput("pause --all", "paused")
			_ = first.Stop(syscall.SIGKILL)

			// The next agent has other flags, and so another state folder.
			queue.Run(t, "RPUSH jobs a")
			file := lab.Write(t, folder, "mine.hcl", strings.Replace(policy, `hpa "web"`, `hpa "mine"`, 1))
			a := startAgentWith(t, env, "--redis", queue.URL, "-f", folder)
			a.awaitOutput("get", "DuplicateTarget")
			a.awaitCondition(scaler.ScalingPaused)
			equal(t, "the count while paused", *a.awaitSyncs(2).CurrentReplicas, 0)
			a.awaitOutput("resume mine", "resumed")
			a.awaitReady(1)

			// The way back, with no restart.
			queue.Run(t, "DEL jobs")
			a.awaitReady(0)
			lab.Must(t, os.Remove(file))
			a.awaitLog("policy removed")
			queue.Run(t, "RPUSH jobs a")
			a.awaitReady(1)
		})
	}
}

func TestALeaderWhoseTokenIsRevokedStepsDownAndTakesNoPause(t *testing.T) {
	t.Parallel()
	lab.RequireNomad(t, "1.7.0", "variable locks")
	nomad := lab.OwnNomad(t, lab.NomadOptions{ACLs: true})
	j := runJob(t, nomad, noDeployments+workloadTask)
	nomad.Run(t, "acl", "policy", "apply", "hpad", filepath.Join("..", "configs", "nomad", "hpad.acl.hcl"))
	token, _, err := nomad.API.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{"hpad"}}, nil)
	lab.Must(t, err)
	a := startAgent(t, append(nomad.Env(), "NOMAD_TOKEN="+token.SecretID), j.policy(steadyMemory), "--ha")
	a.awaitReady(1)
	pause := func() string {
		_, err := lab.Output(nil, "hpad", "pause", "web", "--address", a.client.Address)
		return fmt.Sprint(err)
	}

	_, err = nomad.API.ACLTokens().Delete(token.AccessorID, nil)
	lab.Must(t, err)
	mentions(t, pause(), "permission denied")
	awaitEqual(t, "whether it leads", a.leads, false)
	mentions(t, pause(), "no agent leads", "permission denied")
	mentions(t, a.get("/metrics"), `hpad_paused{namespace="default",policy="web"} 0`)
}
