//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/internal/server/api"
)

// fullPipe makes a named pipe that takes no more, since its reader never reads.
func fullPipe(t *testing.T, path string) {
	t.Helper()
	lab.Must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := syscall.Open(path, syscall.O_RDWR|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	lab.Must(t, err)
	t.Cleanup(func() { _ = syscall.Close(pipe) })
	for err == nil {
		_, err = syscall.Write(pipe, make([]byte, 4096))
	}
}

func TestOutputThatNobodyReadsStopsNeitherScalingNorTheAgentsEnd(t *testing.T) {
	t.Parallel()
	dir, queue := lab.Dir(t), lab.OwnRedis(t)
	log, address := filepath.Join(dir, "log"), fmt.Sprintf("127.0.0.1:%d", lab.Port())
	fullPipe(t, log)
	fullPipe(t, filepath.Join(dir, "default.web.jsonl"))
	daemon := lab.Start(t, nil, "sh", "-c", `exec "$@" 2>"$0"`, log,
		"hpad", "agent", "--listen", address, "--sync-period", "1s", "--record", dir, "--redis", queue.URL,
		"-c", lab.Write(t, dir, "hpad.yaml", sleeper), "-f", lab.Write(t, dir, "web.hcl", policy("Process", "web", redisMetric)))
	t.Cleanup(func() { _ = daemon.Stop(syscall.SIGKILL) })
	a := &agent{daemon, t, api.Client{Address: address}}

	queue.Run(t, "RPUSH jobs a b c")
	a.awaitReady(3)
	a.awaitOutput("get", "FailedLog", "nothing reads the agent's standard error")
	a.awaitOutput("events", "FailedRecord")
	queue.Run(t, "DEL jobs")
	a.awaitReady(1)
	lab.Must(t, a.Stop(syscall.SIGTERM))
}

func TestAScaleThatHangsIsShownAsTrouble(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t)
	plugin := lab.Write(t, dir, "hpad-target-stuck", fmt.Sprintf(`#!/bin/sh
cd %q
case $1 in
  observe) echo "{\"count\": $(cat count)}" ;;
  scale) until [ -e answer ]; do sleep 0.2; done; echo "$HPAD_COUNT" >count ;;
esac
`, dir))
	lab.Must(t, os.Chmod(plugin, 0o755))
	lab.Write(t, dir, "count", "1")
	a := startAgent(t, nil, policy("Stuck", "web", constantQueue(30)), "--plugin-dir", dir, "--prometheus", lab.OwnPrometheus(t, "").URL)
	a.awaitOutput("get", "queue: <unknown>/10", "ScaleUnanswered", "the scale from 1 to 3 has had no answer")
	a.awaitLog("[WARN]", "a scale takes long")
	lab.Write(t, dir, "answer", "")
	a.awaitReady(3)
}
