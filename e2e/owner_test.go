//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/server/api"
	"hpad/internal/status"
)

// account is a user ID that needs no entry on this host.
type account int

const (
	superuser account = 0
	agentUser account = 4201
	otherUser account = 4202
)

// sharedHost is a folder that every user may enter, with hpad in it. The checkout may lie in a private home.
type sharedHost struct {
	t   *testing.T
	dir string
}

func newSharedHost(t *testing.T) sharedHost {
	t.Helper()
	lab.Require(t, "hpad", "setpriv", "curl")
	program, err := exec.LookPath("hpad")
	lab.Must(t, err)
	dir, err := os.MkdirTemp("/run", "") //nolint:usetesting // only root may enter the parent of a test's own folder
	lab.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	lab.Must(t, os.Chmod(dir, 0o777))
	_, err = lab.Output(nil, "install", "-m", "755", program, dir)
	lab.Must(t, err)
	return sharedHost{t, dir}
}

// command has the user run a program with no home folder and none of our variables.
func (h sharedHost) command(user account, args ...string) []string {
	id := fmt.Sprint(user)
	return slices.Concat([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "env", "-i", "-C", h.dir, "PATH=" + h.dir + ":/usr/bin:/bin"}, args)
}

// startAgent runs an agent as agentUser. The words of launch come before the program's name.
func (h sharedHost) startAgent(launch []string, policy string, flags ...string) *agent {
	h.t.Helper()
	port := lab.Port()
	address := fmt.Sprintf("127.0.0.1:%d", port)
	args := slices.Concat([]string{"XDG_STATE_HOME=" + filepath.Join(h.dir, fmt.Sprint(port))}, launch,
		[]string{"hpad", "agent", "--listen", address, "--sync-period", "1s", "-f", lab.Write(h.t, h.dir, "policy.hcl", policy)}, flags)
	a := &agent{Daemon: lab.Start(h.t, nil, h.command(agentUser, args...)...), t: h.t, client: api.Client{Address: address}}
	h.t.Cleanup(func() {
		equal(h.t, "the agent's end", a.Stop(syscall.SIGTERM), nil)
		if h.t.Failed() {
			h.t.Logf("the log of the agent at %s:\n%s", address, a.Log())
		}
	})
	a.await("the agent to listen", func(status.Status) bool { return true })
	return a
}

// shell runs a script as the user, with HPAD_ADDR set, and returns what it printed and how it ended.
func (h sharedHost) shell(user account, a *agent, script string) string {
	return fmt.Sprintln(lab.Output(nil, h.command(user, "HPAD_ADDR="+a.client.Address, "sh", "-ec", script)...))
}

func (a *agent) isPaused() bool {
	a.t.Helper()
	return a.await("the policy", func(status.Status) bool { return true }).Hpad.Pause != nil
}

// checkOnlyOwnersPause sends every request to the agent a.
func (h sharedHost) checkOnlyOwnersPause(a *agent) {
	h.t.Helper()
	const refusal = "only the user 4201 and root may change anything"
	const post = "curl -sS -X POST http://$HPAD_ADDR/v1/policies/default/web/pause"
	mentions(h.t, h.shell(otherUser, a, "hpad get"), "web", "<nil>")
	mentions(h.t, h.shell(otherUser, a, "curl -sSf http://$HPAD_ADDR/metrics"), "hpad_leader", "<nil>")
	mentions(h.t, h.shell(otherUser, a, "hpad pause web --replicas 3"), refusal, "sudo", "exit status 1")
	mentions(h.t, h.shell(otherUser, a, post), refusal)
	for _, command := range []string{"hpad token", "hpad dashboard"} {
		mentions(h.t, h.shell(otherUser, a, command), "only to the user 4201 and root", "exit status 1")
	}
	equal(h.t, "paused by another user", a.isPaused(), false)

	documented := strings.ReplaceAll(commandsIn(h.t, "../docs/guides/security.md", "curl"), "127.0.0.1:8642", "$HPAD_ADDR")
	for user, name := range map[account]string{agentUser: "4201", superuser: "root"} {
		for _, pause := range []string{"hpad pause web", documented} {
			mentions(h.t, h.shell(user, a, pause), "<nil>")
			mentions(h.t, h.shell(otherUser, a, "hpad get"), "paused by the user "+name)
			mentions(h.t, h.shell(otherUser, a, "hpad resume web"), refusal)
			equal(h.t, "paused", a.isPaused(), true)
			mentions(h.t, h.shell(user, a, "hpad resume web"), "web resumed")
		}
	}
}

func TestOnlyTheAgentsUserAndRootChangeAnything(t *testing.T) {
	t.Parallel()
	h := newSharedHost(t)
	start := func(flags ...string) *agent {
		return h.startAgent(nil, policy("Process", "web", steadyMemory), append(flags, "-c", lab.Write(t, h.dir, "hpad.yaml", sleeper))...)
	}
	a := start()
	h.checkOnlyOwnersPause(a)
	h.checkOnlyOwnersPause(start("--dry-run"))
	mentions(t, h.shell(otherUser, start("--allow-anonymous"), "hpad pause web"), "web paused")

	// This proxy runs as root, as the test does.
	proxy := behindProxy(t, "http://"+a.client.Address, func(*http.Request) {})
	mentions(t, h.shell(otherUser, a, "hpad pause web --address "+proxy), "only the user 4201 and root")
	equal(t, "paused through a proxy", a.isPaused(), false)

	token, err := a.client.OwnerToken(t.Context())
	lab.Must(t, err)
	equal(t, "lines with the owner token", a.linesWith(token), 0)
}

func TestUserNamespacesMakeNobodyAnOwner(t *testing.T) {
	t.Parallel()
	h := newSharedHost(t)
	if _, err := lab.Output(nil, h.command(otherUser, "unshare", "--map-root-user", "true")...); err != nil {
		t.Skip("this host lets no user make a user namespace:", err)
	}
	lost := troubledPolicy("web", "missing")
	mentions(t, h.shell(otherUser, h.startAgent(nil, lost), "unshare --map-root-user hpad pause web"), "only the user 4201 and root")

	// This agent sees itself, and everyone outside its namespace, under one ID.
	inside := h.startAgent([]string{"unshare", "--map-user=65534"}, lost)
	mentions(t, h.shell(otherUser, inside, "hpad pause web"), "may change anything", "exit status 1")
}

func TestHAStandbyLendsItsRightsToNobody(t *testing.T) {
	t.Parallel()
	h := newSharedHost(t)
	j := runJob(t, haNomad(t), noDeployments+workloadTask)
	startPair := func(path string, env ...string) (standby *agent) {
		env = slices.Concat(env, j.nomad.Env(), []string{"HPAD_NOMAD__DISCOVER=false", "HPAD_HA_PATH=" + j.name + path})
		h.startAgent(env, j.policy(steadyMemory), "--ha")
		standby = h.startAgent(env, j.policy(steadyMemory), "--ha")
		standby.awaitLog("standing by")
		return standby
	}
	h.checkOnlyOwnersPause(startPair("-open"))

	standby := startPair("-closed", "HPAD_READ_TOKEN=reader-s3cret")
	mentions(t, h.shell(otherUser, standby, "hpad get"), "needs its token")
	mentions(t, h.shell(otherUser, standby, "HPAD_TOKEN=reader-s3cret hpad get"), j.name, "<nil>")
	mentions(t, h.shell(otherUser, standby, "HPAD_TOKEN=reader-s3cret hpad pause web"), "this token is read-only")
	equal(t, "paused with the read-only token", standby.isPaused(), false)
	mentions(t, h.shell(agentUser, standby, "hpad pause web"), "web paused")
}
