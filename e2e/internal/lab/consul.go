package lab

import (
	"fmt"
	"syscall"
	"testing"
)

// OwnConsul starts an agent for one test, and returns its host:port.
func OwnConsul(t testing.TB) string {
	t.Helper()
	Require(t, "consul")
	port := Port()
	config := fmt.Sprintf("disable_update_check = true\nports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1, grpc = -1 }", port, Port(), Port())
	agent := Start(t, nil, "consul", "agent", "-dev", "-bind", "127.0.0.1", "-hcl", config)
	t.Cleanup(func() { _ = agent.Stop(syscall.SIGKILL) })
	Await(t, "Consul", func() error { return agent.Logged("Synced node info") })
	return fmt.Sprintf("127.0.0.1:%d", port)
}
