package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Image has the workload program and busybox. No image is pulled.
const Image = "lab/workload:1"

// Docker is an engine that all tests share.
type Docker struct{ Host string }

var sharedDocker shared[Docker]

// SharedDocker returns the engine, with Image in it.
func SharedDocker(t testing.TB) *Docker {
	t.Helper()
	Require(t, "dockerd", "docker", "docker-compose", "busybox", "workload")
	return sharedDocker.get(func() *Docker {
		dir := Dir(t)
		d := &Docker{Host: "unix://" + dir + "/docker.sock"}
		config := Write(t, dir, "daemon.json", `{"default-address-pools": [{"base": "172.30.0.0/16", "size": 24}]}`)
		daemon := Start(t, nil, "dockerd", "--config-file", config, "--data-root", dir+"/data", "--host", d.Host)
		Await(t, "the Docker engine", func() error { return daemon.Logged("API listen on") })
		d.Import(t, Image)
		return d
	})
}

// Env is the variable that points a client at the engine.
func (d *Docker) Env() []string { return []string{"DOCKER_HOST=" + d.Host} }

// Run runs the docker command.
func (d *Docker) Run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := Output(d.Env(), append([]string{"docker"}, args...)...)
	Must(t, err)
	return out
}

// Import builds a new image like Image, and moves the tag to it.
func (d *Docker) Import(t testing.TB, tag string) {
	t.Helper()
	root := Dir(t)
	bin := filepath.Join(root, "bin")
	Must(t, os.Mkdir(bin, 0o755))
	for _, program := range []string{"busybox", "workload"} {
		path, err := exec.LookPath(program)
		Must(t, err)
		_, err = Output(nil, "cp", path, bin)
		Must(t, err)
	}
	for _, applet := range []string{"sh", "sleep", "cat", "test", "touch", "rm", "stat", "nslookup", "dd", "hostname"} {
		Must(t, os.Symlink("busybox", filepath.Join(bin, applet)))
	}
	_, err := Output(nil, "tar", "-C", root, "-cf", root+".tar", ".")
	Must(t, err)
	d.Run(t, "import", root+".tar", tag)
}
