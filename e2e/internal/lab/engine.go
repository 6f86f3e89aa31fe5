package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// EngineKind is a kind of container engine. The variable ENGINE chooses one for the whole run.
type EngineKind string

// All but the host's come from the Debian that DEBIAN_ROOT names.
const (
	HostDocker EngineKind = ""
	NewDocker  EngineKind = "docker"
	// Containerd is NewDocker with the containerd image store.
	Containerd EngineKind = "containerd"
	Podman     EngineKind = "podman"
)

// ChosenEngine is that of this run.
func ChosenEngine() EngineKind { return EngineKind(os.Getenv("ENGINE")) }

// SkipOn skips a test that an engine cannot run, and names the limit of that engine.
func SkipOn(t testing.TB, engine EngineKind, limit string) {
	t.Helper()
	if ChosenEngine() == engine {
		t.Skipf("not on %s: %s", engine, limit)
	}
}

// engineCommand returns the command that serves the chosen engine, and the words that it logs once it is ready.
func (d *Docker) engineCommand(t testing.TB, dir string) (command []string, ready string) {
	t.Helper()
	switch engine := ChosenEngine(); engine {
	case HostDocker:
		Require(t, "dockerd")
		return d.dockerd(t, dir, ""), "API listen on"
	case NewDocker, Containerd:
		d.inRoot = enterDebian(t)
		features := `, "features": {"containerd-snapshotter": ` + strconv.FormatBool(engine == Containerd) + `}`
		return slices.Concat(d.inRoot, d.dockerd(t, dir, features)), "API listen on"
	case Podman:
		d.inRoot = enterDebian(t)
		return slices.Concat(d.inRoot, d.podman(t, dir)), "API service listening on"
	default:
		t.Fatalf("ENGINE is %q, and must be %s, %s or %s", engine, NewDocker, Containerd, Podman)
		return nil, ""
	}
}

func (d *Docker) dockerd(t testing.TB, dir, moreSettings string) []string {
	t.Helper()
	config := Write(t, dir, "daemon.json", `{"default-address-pools": [{"base": "172.30.0.0/16", "size": 24}]`+moreSettings+`}`)
	return []string{"dockerd", "--config-file", config, "--host", d.Host, "--data-root", dir + "/data", "--exec-root", dir + "/run", "--pidfile", dir + "/pid"}
}

// holdRoot makes an overlay of the Debian in $1 the root of its mount namespace, with its changes in $2.
// A chroot would not do: `docker exec` joins the namespace, and would land in the host's root.
// Compose mounts /run/docker.sock for use_api_socket whatever the engine's address is, so a plain file stands in.
const holdRoot = `cd "$2"
mkdir root changes work
mount -t overlay -o "lowerdir=$1,upperdir=changes,workdir=work" overlay root
for folder in /dev /sys /proc; do mount --rbind "$folder" "root$folder"; done
mkdir -p "root$HPAD_LAB"
mount --bind "$HPAD_LAB" "root$HPAD_LAB"
mount -t tmpfs tmpfs root/run
mount -t tmpfs tmpfs root/dev/shm
touch root/run/docker.sock
cd root
pivot_root . mnt
export PATH=/usr/sbin:/usr/bin
umount --lazy /mnt
mount --make-rshared /
echo entered
exec sleep infinity`

// enterDebian returns the prefix that runs a command in a new copy of the Debian root, which sees the lab's folders too.
// A process of its own holds the copy, so that an engine finds its mounts again after a restart.
func enterDebian(t testing.TB) []string {
	t.Helper()
	Require(t, "nsenter", "pivot_root")
	root := os.Getenv("DEBIAN_ROOT") // from e2e/debian-root
	if _, err := os.Stat(root); err != nil {
		t.Fatalf("ENGINE needs DEBIAN_ROOT, which `make matrix` sets: %v", err)
	}
	holder := Start(t, nil, "unshare", "--mount", "sh", "-ec", holdRoot, "sh", root, Dir(t))
	Await(t, "the Debian root", func() error { return holder.Logged("entered") })
	return []string{"nsenter", "--mount", "--target", strconv.Itoa(holder.PID()), "/usr/bin/env", "PATH=/usr/sbin:/usr/bin"}
}

// visible returns a path at which the engine sees one of the host's files.
func (d *Docker) visible(t testing.TB, file string) string {
	t.Helper()
	if d.inRoot == nil {
		return file
	}
	copied := filepath.Join(Dir(t), filepath.Base(file))
	_, err := Output(nil, "cp", file, copied)
	Must(t, err)
	return copied
}
