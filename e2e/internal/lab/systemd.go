package lab

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// RequireFile skips a test whose file could not be built. In CI that is a failure.
func RequireFile(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// Host is a container in which Debian has booted with systemd. It has no network, but the shared engine's socket.
type Host struct {
	t      testing.TB
	docker *Docker
	id     string
}

var systemdImage shared[string]

// On cgroup v1, systemd mounts each controller that /proc/cgroups lists. One that this machine has not mounted would
// then appear in every process, and containerd would have no stats for any container started from then on.
const boot = `mount --bind /dev/null /proc/cgroups
cd /sys/fs/cgroup; [ ! -d systemd ] || cd systemd
mount -o remount,bind,rw "$PWD"
cd /; exec /lib/systemd/systemd`

func hierarchies(t testing.TB) int {
	t.Helper()
	text, err := os.ReadFile("/proc/self/cgroup")
	Must(t, err)
	return strings.Count(string(text), "\n")
}

// Boot starts a host, with some of our programs on its PATH.
func Boot(t testing.TB, programs ...string) *Host {
	t.Helper()
	root := os.Getenv("SYSTEMD_ROOT") // from e2e/systemd-root
	RequireFile(t, root)
	h := &Host{t: t, docker: SharedDocker(t)}
	image := systemdImage.get(func() *string {
		const tag = "lab/systemd:1"
		h.docker.Run(t, "import", root, tag)
		return new(tag)
	})

	args := []string{
		"run", "--detach", "--network", "none", "--env", "container=docker", "--tmpfs", "/run", "--tmpfs", "/tmp",
		"--cap-add", "SYS_ADMIN", "--cap-add", "DAC_READ_SEARCH", "--volume", h.docker.Socket() + ":/run/docker.sock",
	}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		Must(t, err)
		args = append(args, "--volume", h.docker.visible(t, path)+":/usr/local/bin/"+program+":ro")
	}
	before := hierarchies(t)
	h.id = h.docker.Run(t, append(args, *image, "sh", "-ec", boot)...)
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := h.Try("journalctl --no-pager --lines 40")
			t.Logf("the host's journal:\n%s", journal)
		}
		h.docker.Run(t, "rm", "--force", h.id)
	})
	Await(t, "systemd to boot", func() error {
		_, err := h.Try("systemctl is-active multi-user.target")
		return err
	})
	if after := hierarchies(t); after > before {
		t.Fatalf("the boot took this machine from %d cgroup hierarchies to %d", before, after)
	}
	return h
}

// Socket is the path of the engine's socket.
func (d *Docker) Socket() string { return strings.TrimPrefix(d.Host, "unix://") }

// Try runs a script as root, up to its first failure.
func (h *Host) Try(script string) (string, error) {
	return Output(h.docker.Env(), "docker", "exec", h.id, "sh", "-ec", script)
}

// Run is Try for a script that must succeed.
func (h *Host) Run(script string) string {
	h.t.Helper()
	out, err := h.Try(script)
	Must(h.t, err)
	return out
}

// Write replaces what a file holds.
func (h *Host) Write(path, content string) {
	h.t.Helper()
	h.Run(fmt.Sprintf("cat >%s <<'END'\n%s\nEND", path, content))
}

// Copy copies one of our files to the host.
func (h *Host) Copy(from, to string) {
	h.t.Helper()
	h.docker.Run(h.t, "cp", from, h.id+":"+to)
}
