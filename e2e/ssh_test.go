//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"hpad/e2e/internal/lab"
	"hpad/scaler"
)

func TestComposeScalesOverSSH(t *testing.T) {
	t.Parallel()
	ssh, q := lab.OwnSSH(t), newQueue(t, "20")
	p := upProject(t, idleService+"    post_start: [{command: [touch, /hooked]}]\n")
	a := startAgent(t, ssh.Env("127.0.0.1", p.docker), p.policy(queueMetric), "--prometheus", q.URL)
	a.awaitReady(2)
	awaitEqual(t, "the hook's file", func() string { return p.shellIn(2, "echo /hook*") }, "/hooked")
	q.set("10")
	p.awaitOnly("1")
}

func TestAnEngineOverSSHIsNotTakenForALocalOne(t *testing.T) {
	t.Parallel()
	const scraped = `metric "Pods" "requests" {
    source        = "scrape"
    port          = "8080"
    average_value = 10
  }
  metric "Resource" "cpu" { average_utilization = 50 }`
	ssh := lab.OwnSSH(t)
	p := upProject(t, workloadService+"    deploy: {resources: {reservations: {cpus: '0.25'}}}\n")
	a := startAgent(t, ssh.Env("far", p.docker), p.policy(scraped))
	a.awaitLog("cpu request is unknown", "ssh://far", "hpad.requests.cpu")
	a.awaitLog("addresses", "ssh://far", "Prometheus")
}

func TestSSHNeverPromptsAndTellsItsOwnError(t *testing.T) {
	t.Parallel()
	ssh, engine := lab.OwnSSH(t), lab.SharedDocker(t)
	for host, words := range map[string]string{
		"stranger":                     "Permission denied",
		"unknown":                      "Host key verification failed",
		fmt.Sprint("far:", lab.Port()): "Connection refused",
	} {
		a := startAgent(t, ssh.Env(host, engine), policy("ComposeService", "shop/web", steadyMemory))
		a.awaitCondition(scaler.Reason("FailedGetScale"), "cannot reach the engine at ssh://"+host, words)
	}
}

func TestManyPoliciesShareAFewSSHProcesses(t *testing.T) {
	t.Parallel()
	ssh, engine := lab.OwnSSH(t), lab.SharedDocker(t)
	var policies []string
	for i := range 30 {
		text := policy("ComposeService", fmt.Sprint("absent/web", i), steadyMemory)
		policies = append(policies, strings.Replace(text, `"web"`, fmt.Sprintf(`"web%d"`, i), 1))
	}
	a := startAgent(t, ssh.Env("far", engine), strings.Join(policies, "\n"))
	for i := range policies {
		a.awaitLog(fmt.Sprintf("absent/web%d:", i), "docker compose up")
	}
	// Eight are for calls, and one is for the events.
	lab.Await(t, "at most nine ssh processes", func() error {
		if running := lab.Running(ssh.Clients()); running < 1 || running > 9 {
			return fmt.Errorf("%d run", running)
		}
		return nil
	})
}

// The events have no deadline, so only ssh can notice that their link is dead.
func TestASilentSSHLinkIsReplaced(t *testing.T) {
	t.Parallel()
	ssh, engine := lab.OwnSSH(t), lab.SharedDocker(t)
	relay, silence := startRelay(t, fmt.Sprint("127.0.0.1:", ssh.Port))
	a := startAgent(t, ssh.Env(relay, engine), policy("ComposeService", "absent/web", steadyMemory))
	a.awaitLog("absent/web:", "docker compose up")
	before := ssh.Clients()
	silence()
	awaitEqual(t, "the earlier ssh processes", func() int { return lab.Running(before) }, 0)
	a.awaitSyncs(1)
	a.awaitCondition(scaler.Reason("FailedGetScale"), "docker compose up")
}

// startRelay passes connections on. After silence, those that are open stay so, and carry no more replies.
func startRelay(t *testing.T, to string) (address string, silence func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var silences atomic.Int32
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", to)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(muted{client, &silences, silences.Load()}, server) }()
		_, _ = io.Copy(server, client)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String(), func() { silences.Add(1) }
}

// muted drops what is written once the count of silences has moved.
type muted struct {
	to       io.Writer
	silences *atomic.Int32
	atStart  int32
}

func (m muted) Write(p []byte) (int, error) {
	if m.silences.Load() != m.atStart {
		return len(p), nil
	}
	return m.to.Write(p)
}
