//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/status"
	"hpad/scaler"
	"hpad/targets"
)

func (a *agent) policies() (names string) {
	objects, err := a.client.Policies(a.t.Context())
	if err != nil {
		return err.Error()
	}
	for _, object := range objects {
		names += " " + object.Metadata.Name
	}
	return strings.TrimSpace(names)
}

// followsEdits takes a workload's policy through its life. Embed puts a minimum into it: a number, a mistake, or "" for no policy.
func followsEdits(t *testing.T, a *agent, name string, embed func(minimum string), running func() int) {
	t.Helper()
	embed("2")
	awaitEqual(t, "the policies", a.policies, name)
	a.awaitReady(2)
	embed("3")
	a.awaitReady(3)

	embed("three")
	a.await("the mistake, beside the last good policy", func(s status.Status) bool {
		return slices.ContainsFunc(s.Hpad.Notes, func(n targets.Note) bool {
			return hasAll(n.Message, `"three" is not a whole number`, "last good policy")
		})
	})
	a.awaitReady(3)
	equal(t, "lines about the mistake", a.linesWith("[WARN]", "policy has mistakes"), 1)

	embed("")
	awaitEqual(t, "the policies", a.policies, "")
	awaitEqual(t, "the replicas that it leaves", running, 3)
}

func TestAPolicyInANomadJob(t *testing.T) {
	t.Parallel()
	j, elsewhere := newJobInOwnNamespace(t), newJobInOwnNamespace(t)
	group := func(count int, policy string) string {
		return fmt.Sprintf("group \"web\" {\ncount = %d\nscaling {\nmin = 1\nmax = 4\npolicy {\n%s\n}\n}\n%s}", count, policy, quickUpdate+workloadTask)
	}
	elsewhere.submit(group(1, "hpa { min_replicas = 2 }"))
	// One job's policy reaches for another, and one is the Nomad Autoscaler's.
	thief, foreign := newJob(t, j.nomad), newJob(t, j.nomad)
	thief.namespace, foreign.namespace = j.namespace, j.namespace
	foreign.submit(group(1, `check "cpu" { query = "avg_cpu" }`))

	a := startAgentWith(t, append(j.nomad.Env(), "HPAD_NOMAD__DISCOVER=", "HPAD_NOMAD__NAMESPACES=["+j.namespace+"]"))
	count := 1
	followsEdits(t, a, j.name+".web", func(minimum string) {
		policy := fmt.Sprintf(`hpa {
  min_replicas = %q
  labels       = { team = "shop" }
  metric "Resource" "memory" { average_value = "1Ti" }
  metric "Resource" "cpu" { average_value = 100 }
  behavior {
    scale_up {
      policy "Pods" {
        value          = 1
        period_seconds = 1
      }
      policy "Percent" {
        value          = 10
        period_seconds = 1
      }
    }
  }
}`, minimum)
		if minimum == "" {
			policy = ""
		}
		j.submit(group(count, policy))
		count = min(count+1, 3)
	}, j.running)

	thief.submit(group(1, fmt.Sprintf("hpa {\nmin_replicas = 4\ntarget \"NomadGroup\" { name = \"%s/web\" }\n}", j.name)))
	a.awaitLog("policy has mistakes", "can scale nothing else")
	shown, err := lab.Output(nil, "hpad", "get", "--address", a.client.Address)
	lab.Must(t, err)
	mentions(t, shown, thief.name, "InvalidPolicy")
	equal(t, "the counts", fmt.Sprint(j.scaleStatus().Desired, thief.scaleStatus().Desired, foreign.scaleStatus().Desired, elsewhere.scaleStatus().Desired), "3 1 1 1")
}

func startDiscoveringIn(t *testing.T, p *project) *agent {
	t.Helper()
	return startAgentWith(t, append(p.docker.Env(), "HPAD_DOCKER__DISCOVER=", "HPAD_DOCKER__PROJECTS=["+p.name+"]"))
}

func TestAPolicyInAComposeFile(t *testing.T) {
	t.Parallel()
	p := upProject(t, idleService)
	elsewhere := upProject(t, idleService+"    x-hpa: {minReplicas: 2, maxReplicas: 4}\n")
	a := startDiscoveringIn(t, p)
	followsEdits(t, a, "web", func(minimum string) {
		if minimum == "" {
			// A file that cannot be read is no reason to drop its policy.
			p.write("services: [")
			a.awaitLog("policy has mistakes", "compose.yaml", "last good policy")
			p.write(idleService)
			return
		}
		p.write(idleService + fmt.Sprintf("    x-hpa: {minReplicas: %s, maxReplicas: '${MOST:-4}'}\n", minimum))
	}, p.running)
	equal(t, "the other project", elsewhere.running(), 1)
}

func TestAPolicyInAContainerLabel(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService)
	count := 1
	followsEdits(t, startDiscoveringIn(t, p), "web", func(minimum string) {
		label := fmt.Sprintf("    labels:\n      hpad.spec: |\n        minReplicas: %s\n        maxReplicas: 4\n", minimum)
		if minimum == "" {
			label = ""
		}
		p.write(idleService + label)
		p.compose("up", "--detach", "--scale", fmt.Sprint("web=", count))
		count = min(count+1, 3)
	}, p.running)
}

func TestAPolicyWhoseFilesAreUnreadableAtTheStartIsAProblem(t *testing.T) {
	t.Parallel()
	const text = idleService + "    x-hpa: {minReplicas: 2, maxReplicas: 4}\n"
	p := upProject(t, text)
	a := startAgentWith(t, append(p.docker.Env(), "HPAD_DOCKER__DISCOVER=", "HPAD_DOCKER__PROJECTS=["+p.name+"]"), "--state-dir", lab.Dir(t))
	a.awaitReady(2)
	lab.Must(t, a.Stop(syscall.SIGTERM))
	lab.Must(t, os.Remove(p.file))
	a.Restart(t)
	a.awaitOutput("get", p.name+"/web had a policy", "compose.yaml")
	p.write(text)
	awaitEqual(t, "the policies", a.policies, "web")
}

const idleMemory = "metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Ti}}}]"

func TestABoundThatRestsOnAGuessLowersNoCount(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService+"    scale: 4\n    x-hpa: {maxReplicas: '${WEB_MAX:-2}', behavior: {scaleDown: {stabilizationWindowSeconds: 3600}}, "+idleMemory+"}\n")
	p.shell = []string{"WEB_MAX=10"}
	p.compose("up", "--detach")
	a := startDiscoveringIn(t, p)
	a.awaitOutput("get", "maxReplicas rests on ${WEB_MAX}", ".env")
	a.awaitCondition(scaler.ScaleDeferred, "${WEB_MAX}")
	a.awaitSyncs(3)
	equal(t, "the count under a guess", p.running(), 4)

	lab.Write(t, filepath.Dir(p.file), ".env", "WEB_MAX=3")
	awaitEqual(t, "the count under a known bound", p.running, 3)
}

func TestAnUnchangedServiceFollowsTheNewestRelease(t *testing.T) {
	t.Parallel()
	release := func(version string, least int) string {
		return idleService + quickToProve + "    configs: [motd]\n    post_start: [{command: [touch, /hooked]}]\n" +
			fmt.Sprintf("    x-hpa: {minReplicas: %d, maxReplicas: 4, %s}\n", least, idleMemory) +
			"  front:\n" + strings.TrimPrefix(idleService, "services:\n  web:\n") + "    environment: {VERSION: " + version + "}\n" +
			"configs: {motd: {content: hello}}\n"
	}
	p := upProject(t, release("one", 1))
	first, original := filepath.Dir(p.file), p.inspect(1, "{{.Id}}")
	p.file = filepath.Join(lab.Dir(t), "compose.yaml")
	p.write(release("two", 2))
	p.compose("up", "--detach")
	equal(t, "the unchanged container", p.inspect(1, "{{.Id}}"), original)
	lab.Must(t, os.RemoveAll(first))

	a := startDiscoveringIn(t, p)
	a.awaitReady(2)
	equal(t, "the clone's config and hook", p.shellIn(2, "cat /motd /hooked"), "hello")
}

func TestTheAgentRunsWhatValidateShows(t *testing.T) {
	t.Parallel()
	p := newProject(t, idleService+`    x-hpa: {maxReplicas: 4}
  heir: {extends: web}
  beat: {extends: web, x-hpa: null}
  asleep: {extends: web, deploy: {replicas: 0}}
  labelled: {extends: beat, scale: 0, labels: {hpad.spec: "maxReplicas: 2"}}
`)
	dir := filepath.Dir(p.file)
	more := []string{"-f", lab.Write(t, dir, "prod.yaml", "services:\n  web:\n    x-hpa:\n      maxReplicas: ${MOST}\n"), "--env-file", lab.Write(t, dir, "prod.env", "MOST=7")}
	p.compose(append(more, "up", "--detach")...)
	shown, err := lab.Output([]string{"COMPOSE_PROJECT_NAME=" + p.name}, append([]string{"hpad", "validate", "-f", p.file}, more...)...)
	lab.Must(t, err)

	a := startDiscoveringIn(t, p)
	awaitEqual(t, "the policies", a.policies, "heir web asleep labelled")
	objects, err := a.client.Policies(t.Context())
	lab.Must(t, err)
	equal(t, "the policies that validate shows", strings.Count(shown, "is valid"), len(objects))
	for _, o := range objects {
		mentions(t, shown, fmt.Sprintf("%s, 1 to %d replicas", o.Spec.ScaleTargetRef, o.Spec.MaxReplicas))
	}
	mentions(t, shown, "/web, 1 to 7 replicas")
	a.awaitOutput("get", "because it extends web")

	lab.Write(t, dir, "prod.yaml", "services:\n  web:\n    x-hpa:\n      maxReplicas: 3\n      minReplicas: many\n")
	a.awaitOutput("get", "prod.yaml:5:20: services.web.x-hpa.minReplicas")
}

func TestAnEmbeddedPolicyOutlivesTheLastContainerOfItsProject(t *testing.T) {
	t.Parallel()
	lab.SkipOn(t, lab.Podman, noPruneEvent)
	// An engine keeps only its last 256 events, so those of other tests could push the prune's out before the agent is back.
	p := newProjectOn(t, lab.OwnDocker(t), idleService+`    x-hpa:
      minReplicas: 0
      maxReplicas: 1
      behavior: {scaleDown: {stabilizationWindowSeconds: 1}}
      metrics: [{type: External, external: {metric: {name: jobs, source: redis, keys: [jobs]}, target: {type: AverageValue, averageValue: 1}}}]
`)
	p.compose("up", "--detach")
	queue := lab.OwnRedis(t)
	a := startAgentWith(t, append(p.docker.Env(), "HPAD_DOCKER__DISCOVER=", "HPAD_DOCKER__PROJECTS=["+p.name+"]"), "--state-dir", lab.Dir(t), "--redis", queue.URL)
	a.awaitReady(0)
	a.awaitSyncs(2)
	lab.Must(t, a.Stop(syscall.SIGTERM))
	p.prune()
	equal(t, "what the prune left", p.numbers("--all"), "")
	a.Restart(t)
	queue.Run(t, "RPUSH jobs a")
	a.awaitReady(1)
}
