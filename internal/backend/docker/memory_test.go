package docker

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"hpad/internal/metric/headroom"
	"hpad/internal/testutil/seeded"
)

func TestAMachineOfTheSameSizeIsNotTakenForThisOne(t *testing.T) {
	here, err := headroom.ThisHost()
	own, _ := os.Hostname()
	if err != nil {
		t.Skip(err)
	}
	for _, c := range []struct {
		host, name string
		isHere     bool
	}{
		{"unix:///run/docker.sock", "other", true},
		{"tcp://proxy.invalid:2375", own, true},
		{"tcp://far.invalid:2376", "other", false},
		{"ssh://far.invalid", own, false},
	} {
		server := seeded.Serve(t, map[string][]byte{
			"/info":            fmt.Appendf(nil, `{"Name": %q, "MemTotal": %d}`, c.name, here.Total),
			"/containers/json": []byte(`[]`),
		})
		engine, err := newClient(endpoint{host: strings.Replace(server.URL, "http", "tcp", 1)})
		if err != nil {
			t.Fatal(err)
		}
		// The calls still go to the test's server.
		engine.endpoint.host = c.host
		got, err := (&Backend{Client: engine, remoteHost: engine.endpoint.remoteHost()}).HostMemory(t.Context())
		// Only this machine has memory in use, since the engine has no container.
		if isHere := got.Available < got.Total; err != nil || isHere != c.isHere {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}
