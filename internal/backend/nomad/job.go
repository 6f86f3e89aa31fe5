package nomad

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Job is the little that hpad keeps of a job. It never changes once built.
type Job struct {
	Spec
	// Allocations leaves out those that are over and done with.
	Allocations []Allocation
	// Deployment is the open one, if any.
	Deployment *Deployment
	History    History
}

// Spec is what a job asks for.
type Spec struct {
	Type    string
	Stopped bool
	Pool    string
	// Index is the JobModifyIndex, which check-and-set compares.
	Index                uint64
	createIndex, version uint64
	Groups               []Group
}

// GroupNames lists the job's groups.
func (s Spec) GroupNames() []string {
	names := make([]string, len(s.Groups))
	for i, group := range s.Groups {
		names[i] = group.Name
	}
	return names
}

// Group is a task group.
type Group struct {
	Name    string
	Count   int
	Scaling *Scaling
	// Tasks are those that run for as long as an allocation does.
	Tasks []Task
}

// Scaling is a group's scaling block.
type Scaling struct {
	Min, Max int
	Enabled  bool
	// HasChecks is set if its policy has check blocks, which the Nomad Autoscaler acts on.
	HasChecks bool
}

// Task is a task and its reservation, which is either MHz or whole cores.
type Task struct {
	Name       string
	MHz, Cores int
	MemoryMB   int
}

// Allocation is one copy of a group.
type Allocation struct {
	ID, Name, Group string
	CreateIndex     uint64
	// Wanted is false once the scheduler has asked for the allocation to stop.
	Wanted       bool
	ClientStatus string
	Canary       bool
	// Healthy is set if the last deployment found the allocation so, and Unhealthy if it gave up on it.
	Healthy, Unhealthy bool
	// Running has the start time of each task that runs.
	Running map[string]time.Time
	*Placement
}

// Placement is what stays the same for an allocation's whole life.
type Placement struct {
	Node      string
	Tasks     []Task
	Addresses []string
	Ports     map[string]int
	// Nomad tells the results of its own checks, and not those of Consul's.
	HasNomadChecks, HasConsulChecks bool
}

// Deployment is an open deployment.
type Deployment struct {
	ID, Status  string
	CreateIndex uint64
	// MayBypass is set if a scale-up need not wait for it.
	MayBypass bool
}

func newSpec(job *api.Job) Spec {
	spec := Spec{
		Type: value(job.Type), Pool: cmp.Or(value(job.NodePool), api.NodePoolDefault), Stopped: value(job.Stop),
		Index: value(job.JobModifyIndex), createIndex: value(job.CreateIndex), version: value(job.Version),
	}
	for _, g := range job.TaskGroups {
		group := Group{Name: value(g.Name), Count: value(g.Count), Tasks: lastingTasks(g)}
		if s := g.Scaling; s != nil {
			group.Scaling = &Scaling{Min: int(value(s.Min)), Max: int(value(s.Max)), Enabled: value(s.Enabled), HasChecks: s.Policy["check"] != nil}
		}
		spec.Groups = append(spec.Groups, group)
	}
	return spec
}

// lastingTasks returns main tasks and sidecars. Nomad still reports the last use of the others, long after they end.
func lastingTasks(group *api.TaskGroup) []Task {
	var tasks []Task
	for _, t := range group.Tasks {
		if t.Lifecycle == nil || t.Lifecycle.Hook == "" || t.Lifecycle.Sidecar {
			reserved := value(t.Resources)
			tasks = append(tasks, Task{t.Name, value(reserved.CPU), value(reserved.Cores), value(reserved.MemoryMB)})
		}
	}
	return tasks
}

// newPlacement reads the allocation's own version of the job, which during a rollout is not the latest.
func newPlacement(allocation *api.Allocation) *Placement {
	placement := &Placement{Node: allocation.NodeID, Ports: map[string]int{}}
	if allocation.Job != nil {
		if group := allocation.Job.LookupTaskGroup(allocation.TaskGroup); group != nil {
			placement.Tasks = lastingTasks(group)
			placement.HasNomadChecks, placement.HasConsulChecks = hasChecks(group, "nomad"), hasChecks(group, "consul")
		}
	}
	for _, port := range value(allocation.AllocatedResources).Shared.Ports {
		placement.Addresses = append(placement.Addresses, net.JoinHostPort(port.HostIP, strconv.Itoa(port.Value)))
		placement.Ports[port.Label] = port.Value
	}
	return placement
}

func hasChecks(group *api.TaskGroup, provider string) bool {
	services := slices.Clone(group.Services)
	for _, task := range group.Tasks {
		services = append(services, task.Services...)
	}
	return slices.ContainsFunc(services, func(s *api.Service) bool { return cmp.Or(s.Provider, "consul") == provider && len(s.Checks) > 0 })
}

// matters reports whether an allocation runs, or holds a place in its group that no other has taken.
func matters(stub *api.AllocationListStub) bool {
	if stub.ClientStatus == api.AllocClientStatusPending || stub.ClientStatus == api.AllocClientStatusRunning {
		return true
	}
	return stub.DesiredStatus == api.AllocDesiredStatusRun && stub.NextAllocation == ""
}

func newAllocation(stub *api.AllocationListStub) Allocation {
	deployment := value(stub.DeploymentStatus)
	allocation := Allocation{
		ID: stub.ID, Name: stub.Name, Group: stub.TaskGroup, CreateIndex: stub.CreateIndex,
		Wanted:       stub.DesiredStatus == api.AllocDesiredStatusRun,
		ClientStatus: stub.ClientStatus,
		Canary:       deployment.Canary,
		Healthy:      value(deployment.Healthy),
		Unhealthy:    deployment.Healthy != nil && !*deployment.Healthy,
		Running:      map[string]time.Time{},
	}
	for task, state := range stub.TaskStates {
		if state != nil && state.State == "running" {
			allocation.Running[task] = state.StartedAt
		}
	}
	return allocation
}

// openDeployment applies the test that Nomad's scale endpoint does.
func (t *Tracker) openDeployment(latest *api.Deployment, spec Spec) *Deployment {
	ended := []string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}
	if latest == nil || latest.JobCreateIndex != spec.createIndex || slices.Contains(ended, latest.Status) {
		return nil
	}
	return &Deployment{latest.ID, latest.Status, latest.CreateIndex, t.mayBypass(latest, spec)}
}

// value reads the optional fields of Nomad's API types.
func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}
