//go:build e2e

package e2e

import (
	"testing"

	"hpad/e2e/internal/lab"
)

// The demo's load lasts a fixed time, so it does not share the CPU with the other tests.
func TestTheDemoGoesUpAndDown(t *testing.T) {
	for backend, programs := range map[string][]string{"process": nil, "compose": {"dockerd", "docker", "docker-compose"}, "nomad": {"nomad"}} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			lab.Require(t, programs...)
			// Each gets namespaces of its own, since they use the same ports.
			out, err := lab.Output([]string{"HPAD_LAB="}, "./isolate", "../examples/demo/run", backend)
			lab.Must(t, err)
			mentions(t, out, "Up and down again")
			t.Log(out)
		})
	}
}
