//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/policy/manifest"
	"hpad/internal/status"
)

// installed is a host with the real package on it.
type installed struct {
	*lab.Host
	t *testing.T
}

func install(t *testing.T, programs ...string) installed {
	t.Helper()
	h := installed{lab.Boot(t, programs...), t}
	packages, _ := filepath.Glob("../dist/hpad_*_" + runtime.GOARCH + ".deb")
	if len(packages) != 1 {
		t.Fatalf("dist has the packages %q", packages)
	}
	h.Copy(packages[0], "/root/hpad.deb")
	h.Run("dpkg -i /root/hpad.deb")
	return h
}

func (h installed) property(name string) string {
	h.t.Helper()
	return h.Run("systemctl show hpad --value --property " + name)
}

// await waits until the agent's one policy passes check.
func (h installed) await(what string, check func(status.Object) bool) {
	h.t.Helper()
	lab.Await(h.t, what, func() error {
		out, err := h.Try("hpad get -o json")
		if err != nil {
			return err
		}
		var list manifest.List[status.Object]
		lab.Must(h.t, json.Unmarshal([]byte(out), &list))
		if len(list.Items) != 1 || !check(list.Items[0]) {
			return fmt.Errorf("the agent has %s", out)
		}
		return nil
	})
}

// awaitRestart runs a script, and waits for another agent to be ready.
func (h installed) awaitRestart(script string) {
	h.t.Helper()
	before := h.property("InvocationID")
	h.Run(script)
	awaitEqual(h.t, "a restart", func() bool { return h.property("InvocationID") != before && h.property("SubState") == "running" }, true)
}

func (h installed) checkExposure() {
	h.t.Helper()
	report := h.Run("systemd-analyze security --threshold 20 hpad") // in tenths
	h.t.Log(regexp.MustCompile(`Overall exposure.*\d`).FindString(report))
}

// workers returns the IDs of the copies of the workload program, as the kernel has them.
func (h installed) workers() []string {
	h.t.Helper()
	return strings.Fields(h.Run("grep -slx workload /proc/[0-9]*/comm | cut -d/ -f3"))
}

func (h installed) awaitWorkers(count int) {
	h.t.Helper()
	awaitEqual(h.t, "the workers", func() int { return len(h.workers()) }, count)
}

// startWorkers has the agent scale the workload program on its memory, which a busy machine does not distort. A scale-down
// needs the CPU to be measured too. The state folder is the one place that the copies may write to.
func (h installed) startWorkers() {
	h.t.Helper()
	h.Run(`install -d -o hpad /var/lib/hpad; echo 0 0 0 >/var/lib/hpad/load
echo 'process: {web: {command: [workload, /var/lib/hpad]}}' >>/etc/hpad/hpad.yaml
echo HPAD_SYNC_PERIOD=1s >>/etc/hpad/hpad.env`)
	h.Write("/etc/hpad/policies/web.hcl", policy("Process", "web", `metric "Resource" "memory" { average_value = "60Mi" }
  metric "Resource" "cpu" { average_value = 100 }`))
	h.Run("systemctl start hpad")
}

func (h installed) setLoad(mebibytes int) {
	h.t.Helper()
	h.Run("cd /var/lib/hpad; echo 0 " + strconv.Itoa(mebibytes) + " 0 >load.new; mv load.new load")
}

func TestTheUnitScalesProcessesInItsSandbox(t *testing.T) {
	t.Parallel()
	h := install(t, "workload")
	h.startWorkers()
	equal(t, "the type", h.property("Type"), "notify")
	equal(t, "the health, as soon as the start returns", h.Run("hpad health"), "healthy")
	equal(t, "the user", h.Run("stat -c %U /proc/"+h.property("MainPID")), "hpad")
	equal(t, "the state folder", h.Run("stat -c '%U %a' /var/lib/hpad"), "hpad 700")
	h.checkExposure()

	h.setLoad(300)
	h.awaitWorkers(4)
	equal(t, "systemd's variables in a replica",
		h.Run("setpriv --reuid hpad --regid hpad --clear-groups cat /proc/"+h.workers()[0]+"/environ | tr '\\0' '\\n' | grep -E '^(NOTIFY_SOCKET|WATCHDOG_.*|USER)='"), "USER=hpad")

	// The size and the time stay the same, so only the reload can bring this edit in.
	h.Run(`file=/etc/hpad/policies/web.hcl; cp -p $file /tmp/old
sed 's/max_replicas = 4/max_replicas = 2/' /tmp/old | dd of=$file conv=notrunc status=none; touch -r /tmp/old $file
systemctl reload hpad`)
	h.awaitWorkers(2)

	h.Run("echo mistake >>/etc/hpad/policies/web.hcl")
	if _, err := h.Try("systemctl reload hpad"); err == nil {
		t.Error("the reload of a mistake succeeded")
	}
	h.setLoad(0)
	h.awaitWorkers(1)
	equal(t, "restarts", h.property("NRestarts"), "0")

	h.Run("systemctl stop hpad")
	equal(t, "the result", h.property("Result"), "success")
	equal(t, "workers after the stop", len(h.workers()), 0)
}

func TestAStopOfTheUnitLetsReplicasDrain(t *testing.T) {
	t.Parallel()
	h := install(t)
	// SIGTERM, which systemd would send, kills this one before it has drained.
	h.Write("/etc/hpad/hpad.yaml", `policies: [policies]
process:
  web:
    command: [sh, -c, "trap 'sleep 2; touch drained; exit' USR1; touch up; sleep 9999 & wait"]
    dir: /var/lib/hpad
    stop_signal: SIGUSR1
    stop_timeout: 1m`)
	h.Write("/etc/hpad/policies/web.hcl", policy("Process", "web", steadyMemory))
	h.Run("systemctl start hpad")
	lab.Await(t, "the replica", func() error {
		_, err := h.Try("test -e /var/lib/hpad/up")
		return err
	})
	mentions(t, h.Run("systemctl stop hpad; ls /var/lib/hpad"), "drained")
}

func TestTheUnitRestartsAndKeepsAPause(t *testing.T) {
	t.Parallel()
	h := install(t, "workload")
	h.startWorkers()
	first := h.property("WatchdogTimestampMonotonic")
	awaitEqual(t, "the watchdog to be fed", func() bool { return h.property("WatchdogTimestampMonotonic") != first }, true)
	equal(t, "restarts", h.property("NRestarts"), "0")

	h.awaitRestart("kill -s STOP " + h.property("MainPID"))
	mentions(t, h.Run("journalctl --unit hpad"), "Watchdog timeout")

	h.awaitWorkers(1)
	_, err := h.Try("setpriv --reuid nobody --regid nogroup --clear-groups hpad pause web")
	mentions(t, fmt.Sprint(err), "only the user hpad and root may")
	h.Run("setpriv --reuid hpad --regid hpad --clear-groups hpad pause web")
	h.Run("hpad pause web --replicas 3")
	for _, restart := range []string{"systemctl restart hpad", "systemctl kill -s KILL hpad"} {
		h.awaitRestart(restart)
		h.await("the pause", func(o status.Object) bool { return o.Status.Hpad.Pause != nil })
		h.awaitWorkers(3)
	}
}

// commandsIn returns the shell example of a page that has the word.
func commandsIn(t *testing.T, page, word string) string {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```$").FindAllStringSubmatch(readFile(t, page), -1) {
		if strings.Contains(match[1], word) {
			return match[1]
		}
	}
	t.Fatalf("%s has no example with %q", page, word)
	return ""
}

func TestTheDropInScalesAComposeServiceFromAPrivateHome(t *testing.T) {
	t.Parallel()
	h := install(t, "docker-compose")
	p := newProject(t, "")
	h.Run("groupadd --non-unique --gid $(stat -c %g /run/docker.sock) docker; install -d -m 700 /home/ops")
	// Both the policy and the CPU request are only in the file.
	h.Write("/home/ops/compose.yaml", strings.NewReplacer("IMAGE", lab.Image, "CONTROL", p.dir).Replace(workloadService)+`    deploy: {resources: {reservations: {cpus: "0.01"}}}
    x-hpa: {maxReplicas: 3, syncPeriodSeconds: 1}`)
	h.Run("cd /home/ops; chmod 600 compose.yaml; docker-compose -p " + p.name + " up --detach")
	h.Run("echo HPAD_DOCKER__PROJECTS=[" + p.name + "] >>/etc/hpad/hpad.env") // the engine is shared

	h.Run(commandsIn(t, "../docs/guides/install.md", "/usr/share/hpad/docker.conf"))
	h.checkExposure()
	p.set(load{millicores: 50})
	awaitEqual(t, "the containers", p.running, 3)
	equal(t, "the user", h.Run("stat -c %U /proc/"+h.property("MainPID")), "hpad")
}

func TestThePackageUpgradesAndLeaves(t *testing.T) {
	t.Parallel()
	h := install(t)
	equal(t, "the state after installing", h.property("ActiveState"), "inactive")
	h.Run("systemctl enable --now hpad; systemctl reload hpad") // with no policy at all
	equal(t, "the mode of the file for tokens", h.Run("stat -c %a /etc/hpad/hpad.env"), "600")

	var build struct{ Version, Commit string }
	lab.Must(t, json.Unmarshal([]byte(h.Run("hpad version -o json")), &build))
	if commit, err := lab.Output(nil, "git", "rev-parse", "HEAD"); err == nil {
		equal(t, "the commit", build.Commit, commit)
		dots := strings.NewReplacer("-", ".", "~", ".")
		equal(t, "the package's version", "v"+dots.Replace(h.Run("dpkg-query -W -f '${Version}' hpad")), dots.Replace(build.Version))
	}

	// The next release changes both files, as the operator has.
	h.Run(`cd /root; dpkg-deb -R hpad.deb next; sed -i 's/^Version: /&1:/' next/DEBIAN/control
echo '# shipped' | tee -a next/etc/hpad/hpad.yaml next/etc/hpad/hpad.env; dpkg-deb -Znone -b next next.deb
echo '# edited' | tee -a /etc/hpad/hpad.yaml /etc/hpad/hpad.env`)
	h.awaitRestart("yes '' | dpkg -i /root/next.deb") // dpkg asks, and gets its default
	equal(t, "the files after an upgrade", h.Run("tail -qn1 /etc/hpad/hpad.yaml /etc/hpad/hpad.env"), "# edited\n# edited")
	equal(t, "the unit after an upgrade", h.property("UnitFileState"), "enabled")

	h.Run("dpkg --purge hpad")
	equal(t, "the state after a purge", h.property("ActiveState"), "inactive")
	equal(t, "what is left", h.Run("find /etc /usr /var/lib -name '*hpad*'"), "")
}
