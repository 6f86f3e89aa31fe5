package lab

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Image has the workload program and busybox. No image is pulled.
const Image = "lab/workload:1"

// Docker is an engine of the chosen kind, with Image in it.
type Docker struct {
	Host   string
	Engine *Daemon
	// inRoot is the prefix that runs a command beside the engine. It is empty for the host's.
	inRoot []string
}

var sharedDocker shared[Docker]

// SharedDocker returns the engine that all tests share.
func SharedDocker(t testing.TB) *Docker {
	t.Helper()
	return sharedDocker.get(func() *Docker { return startDocker(t) })
}

// OwnDocker returns an engine for one test. Two would fight over a bridge and its firewall rules,
// so this one has a network of its own, and its containers cannot be reached.
func OwnDocker(t testing.TB) *Docker {
	t.Helper()
	d := startDocker(t, "unshare", "--net")
	t.Cleanup(func() { _ = d.Engine.Stop(syscall.SIGTERM) })
	return d
}

func startDocker(t testing.TB, wrapper ...string) *Docker {
	t.Helper()
	Require(t, "docker", "docker-compose", "busybox", "workload")
	dir := Dir(t)
	d := &Docker{Host: "unix://" + dir + "/docker.sock"}
	command, ready := d.engineCommand(t, dir)
	d.Engine = Start(t, nil, slices.Concat(wrapper, command)...)
	Await(t, "the engine", func() error { return d.Engine.Logged(ready) })
	if ChosenEngine() == Podman {
		d.startHealthTimers(t)
		// These are the rights that Podman's socket unit gives it, as Docker does its own.
		Must(t, os.Chmod(d.Socket(), 0o660))
	}
	d.Import(t, Image)
	return d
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
	d.ImportProgram(t, Program{Tag: tag, Name: "workload"})
}

// Program is an image of one of this host's programs, beside busybox.
type Program struct {
	Tag, Name    string
	IsEntrypoint bool
	// Dirs are made empty.
	Dirs []string
}

// librariesOf includes the loader, which ldd leaves out for a program that needs nothing else.
func librariesOf(t testing.TB, program string) []string {
	t.Helper()
	file, err := elf.Open(program)
	Must(t, err)
	defer file.Close()
	if file.Section(".interp") == nil {
		return nil
	}
	loader, err := file.Section(".interp").Data()
	Must(t, err)
	linked, err := Output(nil, "ldd", program)
	Must(t, err)
	return append(regexp.MustCompile(`/\S+`).FindAllString(linked, -1), strings.TrimRight(string(loader), "\x00"))
}

// ImportProgram builds the image.
func (d *Docker) ImportProgram(t testing.TB, image Program) {
	t.Helper()
	Require(t, image.Name)
	root := Dir(t)
	run := func(args ...string) {
		_, err := Output(nil, args...)
		Must(t, err)
	}
	for _, dir := range append(image.Dirs, "bin", "etc") {
		Must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	for _, program := range []string{"busybox", image.Name} {
		path, err := exec.LookPath(program)
		Must(t, err)
		run("cp", path, root+"/bin")
		for _, library := range librariesOf(t, path) {
			run("cp", "--parents", library, root)
		}
	}
	for _, applet := range []string{"sh", "sleep", "cat", "test", "touch", "rm", "stat", "nslookup", "dd", "hostname"} {
		Must(t, os.Symlink("busybox", filepath.Join(root, "bin", applet)))
	}
	Write(t, root, "etc/passwd", "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
	Write(t, root, "etc/group", "root:x:0:\nnogroup:x:65534:\n")
	run("tar", "-C", root, "-cf", root+".tar", ".")
	args := []string{"import", root + ".tar", image.Tag}
	if image.IsEntrypoint {
		args = append(args, "--change", `ENTRYPOINT ["`+image.Name+`"]`)
	}
	d.Run(t, args...)
}
