package swarm

import (
	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
)

// zeroOrigin says what set the count of a service that is at 0, as far as its last update shows that.
func zeroOrigin(service swarm.Service) scaler.ZeroOrigin {
	spec := service.Spec
	previous := service.PreviousSpec
	switch {
	case hasFailedOrRolledBack(service):
		return ""
	case previous == nil:
		return scaler.ZeroByDeploy
	// Only hpad's own scale gives this label a new value. Any other update keeps it or drops it.
	case spec.Labels[backend.ZeroedLabel] != "" && spec.Labels[backend.ZeroedLabel] != previous.Labels[backend.ZeroedLabel]:
		return scaler.ZeroByAutoscaler
	case redeployed(service), spec.Labels[backend.StackImageLabel] != previous.Labels[backend.StackImageLabel]:
		return scaler.ZeroByDeploy
	}
	// `docker service scale` changes only the count, and `docker service update` leaves a person's zero as it is.
	if before, _ := countOf(previous.Mode); before > 0 && spec.Labels[backend.StackLabel] != "" && changedTasks(service) {
		return scaler.ZeroByDeploy
	}
	return ""
}
