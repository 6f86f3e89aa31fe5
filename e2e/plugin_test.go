//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

func TestTheShippedPluginsScaleTemplateUnitsOnASpoolFolder(t *testing.T) {
	t.Parallel()
	h := install(t)
	h.Write("/etc/systemd/system/worker@.service", "[Service]\nExecStart=sh -c 'trap \"sleep 1; exit\" TERM; sleep infinity & wait'")
	h.Run("systemctl daemon-reload; systemctl start worker@1; mkdir -p /var/spool/jobs/new /var/spool/jobs/cur")
	mentions(t, h.Run("hpad plugin check /usr/share/hpad/plugins/hpad-target-systemd worker --missing nothing"), "keeps the contract")
	units := func() string {
		return h.Run("systemctl list-units --no-legend --plain --state active 'worker@*' | awk '{ printf \"%s \", $1 }' | tr -dc '0-9 '")
	}

	h.Write("/etc/hpad/policies/worker.hcl", example(t, "guides/plugins.md", "hcl"))
	h.Run("mkdir /etc/systemd/system/hpad.service.d")
	h.Write("/etc/systemd/system/hpad.service.d/override.conf", example(t, "guides/plugins.md", "ini"))
	h.Run("echo 'sync_period: 1s' >>/etc/hpad/hpad.yaml; systemctl daemon-reload")
	h.Run("cd /var/spool/jobs; touch .partial new/a 'new/b c' \"$(printf 'new/d\\ne')\"; seq -f cur/%g 27 | xargs touch; systemctl start hpad")
	awaitEqual(t, "the instances", units, "1 2 3")
	mentions(t, h.Run("hpad events"), "30 in all")

	h.Run("systemctl kill --signal KILL worker@2")
	awaitEqual(t, "a failed instance to be replaced", func() bool { return strings.Contains(h.Run("hpad events"), "New size: 3, from 2") }, true)
	// The first instance crashes, and is up again by the scale-down.
	h.Run("mkdir /etc/systemd/system/worker@1.service.d")
	h.Write("/etc/systemd/system/worker@1.service.d/restart.conf", "[Service]\nRestart=always")
	h.Run("systemctl daemon-reload; systemctl kill --signal KILL worker@1")
	awaitEqual(t, "the restart", func() string { return h.Run("systemctl show --value --property NRestarts worker@1") + " " + units() }, "1 1 2 3")
	h.Run("rm /var/spool/jobs/cur/*")
	awaitEqual(t, "the instances", units, "2")

	h.Run("rm -r /var/spool/jobs")
	awaitEqual(t, "the cause", func() bool { return hasAll(h.Run("hpad describe"), "FailedGetExternalMetric", "/var/spool/jobs") }, true)
	_, err := h.Try("hpad plugin check /usr/share/hpad/plugins/hpad-source-spool x --query ../../etc")
	mentions(t, fmt.Sprint(err), "name a folder inside /var/spool")
}

func TestThePluginGuide(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	out, err := lab.Output(nil, "sh", "-ec", "cd "+dir+"\n"+example(t, "guides/plugins.md", "sh guide"))
	lab.Must(t, err)
	mentions(t, out, "hpad-target-file keeps the contract", "the value is 25")

	a := startAgentWith(t, []string{"COUNTS=" + dir}, "-f", lab.Write(t, dir, "web.hcl", example(t, "guides/plugins.md", "hcl guide")), "--plugin-dir", dir+"/plugins")
	a.awaitReady(3)
	equal(t, "the file", readFile(t, dir+"/web"), "3\n")
	lab.Must(t, os.Remove(dir+"/web"))
	a.awaitCondition(scaler.FailedGetScale, "hpad-target-file observe", "there is no file for web")

	// This one forgets what it is told.
	forgetful := lab.Write(t, dir, "hpad-target-forgetful", "#!/bin/sh\necho '{\"count\": 1}'")
	lab.Must(t, os.Chmod(forgetful, 0o700))
	_, err = lab.Output(nil, "hpad", "plugin", "check", filepath.Clean(forgetful), "web")
	mentions(t, fmt.Sprint(err), "breaks the rule that it scales up", "the count is 1, want 3")
}
