//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"hpad/e2e/internal/lab"
)

func TestNomadChecksAreFollowedThroughUpdatesInPlace(t *testing.T) {
	t.Parallel()
	const group = "count = 2\n" + noDeployments + workloadTask
	health := newClinic(t)
	health.sicken(0)
	// Nomad 1.6 fills in no variable of a check that it adds in place.
	failing := strings.Replace(health.service("nomad"), "${NOMAD_ALLOC_INDEX}", "0", 1)
	j := runJob(t, lab.SharedNomad(t), group)
	target := nomadTarget(t, j.nomad.API.Address(), j.name)
	first := awaitState(t, target, "running ready, running ready")

	j.submit(`group "web" {` + "\n" + group + failing + "}")
	awaitState(t, target, "running, running")

	j.submit(`group "web" {` + "\n" + group + "}")
	last := awaitState(t, target, "running ready, running ready")
	equal(t, "the allocation", last.Replicas[1].ID, first.Replicas[1].ID)
}
