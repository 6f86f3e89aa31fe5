package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// SSH is an OpenSSH server on loopback, and a client that is set up for it.
// The client knows it as 127.0.0.1 and as far. As stranger it has no key for it, and as unknown it has never met it.
type SSH struct {
	Port int
	dir  string
}

// OwnSSH returns a server for one test. It would ask a stranger for a password.
func OwnSSH(t testing.TB) *SSH {
	t.Helper()
	Require(t, "ssh", "sshd", "ssh-keygen", "docker")
	s := &SSH{Port: Port(), dir: Dir(t)}
	for _, key := range []string{"host", "user"} {
		_, err := Output(nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(s.dir, key))
		Must(t, err)
	}
	hostKey, err := os.ReadFile(filepath.Join(s.dir, "host.pub"))
	Must(t, err)
	fill := strings.NewReplacer("DIR", s.dir, "PORT", fmt.Sprint(s.Port)).Replace
	Write(t, s.dir, "known_hosts", "lab "+string(hostKey))
	Write(t, s.dir, "ssh_config", fill(sshConfig))

	// ssh finds its settings by the user's account, and not by HOME.
	client, _ := exec.LookPath("ssh")
	Must(t, os.Chmod(Write(t, s.dir, "ssh", fill("#!/bin/sh\necho $$ >>DIR/clients\nexec "+client+" -F DIR/ssh_config \"$@\"\n")), 0o755))

	Must(t, os.MkdirAll("/run/sshd", 0o755))
	sshd, _ := exec.LookPath("sshd")
	server := Start(t, nil, sshd, "-D", "-e", "-f", Write(t, s.dir, "sshd_config", fill(sshdConfig)))
	t.Cleanup(func() { _ = server.Stop(syscall.SIGTERM) })
	Await(t, "sshd", func() error { return server.Logged("Server listening") })
	return s
}

const sshdConfig = `ListenAddress 127.0.0.1:PORT
HostKey DIR/host
AuthorizedKeysFile DIR/user.pub
StrictModes no
PidFile none
PasswordAuthentication yes
SetEnv HOME=DIR
`

const sshConfig = `Host stranger
  PubkeyAuthentication no
Host unknown
  HostKeyAlias unknown
Host *
  HostName 127.0.0.1
  Port PORT
  HostKeyAlias lab
  IdentityFile DIR/user
  IdentityAgent none
  UserKnownHostsFile DIR/known_hosts
  GlobalKnownHostsFile none
  KexAlgorithms curve25519-sha256
`

// Env points an agent at an engine, through the server under one of its names.
func (s *SSH) Env(host string, engine *Docker) []string {
	return []string{"DOCKER_HOST=ssh://" + host + engine.Socket(), "PATH=" + s.dir + ":" + os.Getenv("PATH")}
}

// Clients returns the IDs of the ssh processes that were started so far.
func (s *SSH) Clients() []string {
	started, _ := os.ReadFile(filepath.Join(s.dir, "clients"))
	return strings.Fields(string(started))
}

// Running counts those of the processes that have not ended.
func Running(ids []string) (count int) {
	for _, id := range ids {
		// A process that has ended has no program, even before its parent waits for it.
		if _, err := os.Readlink("/proc/" + id + "/exe"); err == nil {
			count++
		}
	}
	return count
}
