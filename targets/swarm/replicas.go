package swarm

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/docker/docker/api/types/swarm"

	backend "hpad/internal/backend/docker"
	"hpad/scaler"
)

// replicas lists a service's tasks by slot, and a pending replica for each that the swarm has yet to create.
func replicas(service swarm.Service, slots []slot, count int) []scaler.Replica {
	var all, failed []scaler.Replica
	owed := count
	for _, s := range slots {
		for _, task := range s {
			switch {
			case task.Ended(): // the slot's history
			case task.Wanted():
				all = append(all, wantedReplica(service, task))
				owed--
			default:
				all = append(all, replica(service, task, scaler.Stopping))
			}
		}
		if s.isAbandoned() {
			failed = append(failed, replica(service, s[0], scaler.Failed))
		}
	}
	failed = failed[:min(len(failed), max(owed, 0))]
	all = append(all, failed...)
	for i := range max(owed-len(failed), 0) {
		all = append(all, scaler.Replica{ID: fmt.Sprint("unplaced-", i+1), State: scaler.Pending, Requests: requests(service.Spec.Name, service.Spec.TaskTemplate)})
	}
	return all
}

// replica uses the service's current requests. A task of an older release with no requests can stay on a
// lost node for days, and would make every utilization target fail meanwhile.
func replica(service swarm.Service, task backend.Task, state scaler.ReplicaState) scaler.Replica {
	return scaler.Replica{
		ID: task.ID,
		// This is the name of the task's container, which cAdvisor uses too.
		Name:     fmt.Sprintf("%s.%d.%s", service.Spec.Name, task.Slot, task.ID),
		State:    state,
		Requests: requests(service.Spec.Name, service.Spec.TaskTemplate),
	}
}

func wantedReplica(service swarm.Service, task backend.Task) scaler.Replica {
	r := replica(service, task, scaler.Pending)
	r.Requests = requests(service.Spec.Name, task.Spec)
	r.Addresses = addresses(task)
	r.Ports = ports(service)
	// Swarm holds a task back until it is healthy, and ends it when it no longer is.
	if task.Serves() {
		r.State = scaler.Running
		r.Ready = true
		r.Started = task.Status.Timestamp
		r.ReadyChanged = task.Status.Timestamp
	}
	return r
}

// addresses leaves out the ingress network, which carries only what the routing mesh sends.
func addresses(task backend.Task) (hosts []string) {
	for _, attachment := range task.NetworksAttachments {
		for _, address := range attachment.Addresses {
			if prefix, err := netip.ParsePrefix(address); err == nil && !attachment.Network.Spec.Ingress {
				hosts = append(hosts, prefix.Addr().String())
			}
		}
	}
	return hosts
}

func ports(service swarm.Service) map[string]int {
	byNumber := map[string]int{}
	for _, port := range service.Endpoint.Spec.Ports {
		if port.Protocol == swarm.PortConfigProtocolTCP {
			byNumber[strconv.Itoa(int(port.TargetPort))] = int(port.TargetPort)
		}
	}
	return byNumber
}
