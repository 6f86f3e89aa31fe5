//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"

	"hpad/e2e/internal/lab"
)

var workloadsNamed atomic.Int32

// uniqueName keeps the tests that share a server apart.
func uniqueName() string { return fmt.Sprintf("shop%d", workloadsNamed.Add(1)) }

// job is a Nomad job with a group named web.
type job struct {
	control
	nomad           *lab.Nomad
	namespace, name string
}

// Parts of a job's text. WORKLOAD and CONTROL stand for the program and its folder.
const (
	// Tests that are not about deployments make them short.
	quickUpdate  = `update { min_healthy_time = "0s" }` + "\n"
	workloadTask = `task "app" {
  driver = "raw_exec"
  config {
    command = "WORKLOAD"
    args    = ["CONTROL"]
  }
  env { PORT = "${NOMAD_PORT_http}" }
  resources {
    cpu    = 20
    memory = 100
    memory_max = 1000
  }
}
network {
  port "http" {}
}
`
)

func newJob(t *testing.T, nomad *lab.Nomad) *job {
	t.Helper()
	return &job{newControl(t), nomad, api.DefaultNamespace, uniqueName()}
}

func newJobInOwnNamespace(t *testing.T) *job {
	t.Helper()
	j := newJob(t, lab.SharedNomad(t))
	j.namespace = uniqueName()
	j.nomad.Run(t, "namespace", "apply", j.namespace)
	return j
}

// runJob starts a job whose group has the given body.
func runJob(t *testing.T, nomad *lab.Nomad, group string) *job {
	t.Helper()
	j := newJob(t, nomad)
	j.submit(`group "web" {` + "\n" + group + "\n}")
	return j
}

// text is the job's file with the given body.
func (j *job) text(body string) string {
	j.t.Helper()
	workload, err := exec.LookPath("workload")
	lab.Must(j.t, err)
	return strings.NewReplacer("WORKLOAD", workload, "CONTROL", j.dir).Replace(fmt.Sprintf("job %q {\nnamespace = %q\n%s\n}", j.name, j.namespace, body))
}

// submit registers the job with the given body, and does not wait for it.
func (j *job) submit(body string) {
	j.t.Helper()
	parsed, err := j.nomad.API.Jobs().ParseHCL(j.text(body), false)
	lab.Must(j.t, err)
	_, _, err = j.nomad.API.Jobs().Register(parsed, &api.WriteOptions{Namespace: j.namespace})
	lab.Must(j.t, err)
	j.t.Cleanup(func() {
		_, _, _ = j.nomad.API.Jobs().Deregister(j.name, true, &api.WriteOptions{Namespace: j.namespace})
	})
}

func (j *job) policy(more string) string {
	return policy("NomadGroup", j.name+"/web", fmt.Sprintf("namespace = %q\n%s", j.namespace, more))
}

// scaleStatus is Nomad's own account of the group.
func (j *job) scaleStatus() api.TaskGroupScaleStatus {
	j.t.Helper()
	status, _, err := j.nomad.API.Jobs().ScaleStatus(j.name, &api.QueryOptions{Namespace: j.namespace})
	lab.Must(j.t, err)
	return status.TaskGroups["web"]
}

func (j *job) running() int { return j.scaleStatus().Running }

func (j *job) deploymentStatus() string {
	j.t.Helper()
	deployment, _, err := j.nomad.API.Jobs().LatestDeployment(j.name, &api.QueryOptions{Namespace: j.namespace})
	lab.Must(j.t, err)
	if deployment == nil {
		return ""
	}
	return deployment.Status
}

// project is a Compose project with a service named web.
type project struct {
	control
	docker     *lab.Docker
	name, file string
	// shell is the variables that only the user's shell has.
	shell []string
}

// Parts of a Compose file. IMAGE and CONTROL stand for the image and the control folder.
const (
	workloadService = `services:
  web:
    image: IMAGE
    command: [workload, /control]
    volumes: ["CONTROL:/control"]
    environment: {PORT: "8080"}
`
	idleService = `services:
  web:
    image: IMAGE
    command: [sh, -c, "trap exit TERM; sleep 9999 & wait"]
`
)

func newProject(t *testing.T, text string) *project {
	t.Helper()
	return newProjectOn(t, lab.SharedDocker(t), text)
}

func newProjectOn(t *testing.T, docker *lab.Docker, text string) *project {
	t.Helper()
	p := &project{control: newControl(t), docker: docker, name: uniqueName()}
	p.file = filepath.Join(lab.Dir(t), "compose.yaml")
	p.write(text)
	t.Cleanup(func() {
		if ids := p.containers("--all"); len(ids) > 0 {
			// Podman would wait for their grace periods.
			if lab.ChosenEngine() == lab.Podman {
				_, _ = lab.Output(p.docker.Env(), append([]string{"docker", "kill"}, ids...)...)
			}
			_, _ = lab.Output(p.docker.Env(), append([]string{"docker", "rm", "--force", "--volumes"}, ids...)...)
		}
	})
	return p
}

func upProject(t *testing.T, text string) *project {
	t.Helper()
	p := newProject(t, text)
	p.compose("up", "--detach")
	return p
}

func (p *project) write(text string) {
	p.t.Helper()
	lab.Write(p.t, filepath.Dir(p.file), filepath.Base(p.file), strings.NewReplacer("IMAGE", lab.Image, "CONTROL", p.dir).Replace(text))
}

func (p *project) tryCompose(args ...string) (string, error) {
	return lab.Output(append(p.docker.Env(), p.shell...), append([]string{"docker-compose", "-p", p.name, "-f", p.file}, args...)...)
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	out, err := p.tryCompose(args...)
	lab.Must(p.t, err)
	return out
}

// inBackground starts a Compose command, and returns the wait for its end.
func (p *project) inBackground(args ...string) (wait func()) {
	done := make(chan error, 1)
	go func() {
		_, err := p.tryCompose(args...)
		done <- err
	}()
	return func() { lab.Must(p.t, <-done) }
}

// containers returns the sorted names of the project's running containers, or with --all of all.
func (p *project) containers(flags ...string) []string {
	p.t.Helper()
	args := append([]string{"ps", "--format", "{{.Names}}", "--filter", "label=com.docker.compose.project=" + p.name}, flags...)
	var names string
	// Podman fails if a container is removed while it lists them.
	lab.Await(p.t, "the list of containers", func() (err error) {
		names, err = lab.Output(p.docker.Env(), append([]string{"docker"}, args...)...)
		return err
	})
	return slices.Sorted(strings.FieldsSeq(names))
}

// numbers lists the service's containers, as "1 2 4".
func (p *project) numbers(flags ...string) string {
	p.t.Helper()
	return strings.ReplaceAll(strings.Join(p.containers(flags...), " "), p.name+"-web-", "")
}

func (p *project) running() int { return len(p.containers()) }

func (p *project) container(number int) string { return fmt.Sprintf("%s-web-%d", p.name, number) }

func (p *project) inspect(number int, format string) string {
	p.t.Helper()
	return p.docker.Run(p.t, "inspect", "--format", format, p.container(number))
}

func (p *project) shellIn(number int, script string) string {
	p.t.Helper()
	return p.shellInContainer(p.container(number), script)
}

func (p *project) shellInContainer(name, script string) string {
	p.t.Helper()
	return p.docker.Run(p.t, "exec", name, "sh", "-c", script)
}

func (p *project) policy(more string) string { return policy("ComposeService", p.name+"/web", more) }
