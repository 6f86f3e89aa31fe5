//go:build e2e

package e2e

import (
	"testing"

	"hpad/e2e/internal/lab"
)

func TestNomadChecksAreFollowedThroughUpdatesInPlace(t *testing.T) {
	t.Parallel()
	const group = "count = 2\n" + noDeployments + workloadTask
	health := newClinic(t)
	health.sicken(1)
	j := runJob(t, lab.SharedNomad(t), group)
	target := nomadTarget(t, j.nomad.API.Address(), j.name)
	first := awaitState(t, target, "running ready, running ready")

	j.submit(`group "web" {` + "\n" + group + health.service("nomad") + "}")
	awaitState(t, target, "running ready, running")

	j.submit(`group "web" {` + "\n" + group + "}")
	last := awaitState(t, target, "running ready, running ready")
	equal(t, "the allocation", last.Replicas[1].ID, first.Replicas[1].ID)
}
