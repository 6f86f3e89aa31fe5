package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/swarm"
)

// SwarmRole is empty for an engine that is in no swarm. An engine that is locked, broken or still starting
// gives an error instead, since its services are not gone.
func (b *Backend) SwarmRole(ctx context.Context) (swarm.NodeRole, error) {
	info, err := b.Client.Info(ctx)
	switch node := info.Swarm; {
	case err != nil:
		return "", err
	case node.LocalNodeState == swarm.LocalNodeStateLocked:
		return "", fmt.Errorf("the swarm on %s is locked: run `docker swarm unlock`", info.Name)
	case node.ControlAvailable:
		return swarm.NodeRoleManager, nil
	case node.LocalNodeState == swarm.LocalNodeStateError, node.LocalNodeState == swarm.LocalNodeStatePending:
		return "", fmt.Errorf("the swarm on %s is in the state %s: %s", info.Name, node.LocalNodeState, cmp.Or(node.Error, "see `docker info`"))
	case node.NodeID == "":
		return "", nil
	case slices.ContainsFunc(node.RemoteManagers, func(p swarm.Peer) bool { return p.NodeID == node.NodeID }):
		return "", fmt.Errorf("the swarm manager on %s is %s, and does not answer yet", info.Name, node.LocalNodeState)
	}
	return swarm.NodeRoleWorker, nil
}
