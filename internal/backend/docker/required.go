package docker

import "hpad/internal/httpguard"

// required has the values of each reply that must not be read as zero. Docker and Podman always send them.
// A swarm leaves out whatever is zero, so its replies can be held to less.
var required = []httpguard.Route{
	httpguard.Require(`GET .*/containers/json`, "*.Id,State,ImageID", "*.Labels?.*"),
	httpguard.Require(`GET .*/containers/[^/]+/json`,
		"Id,Name,Created,Image,RestartCount",
		"State.Status,Running,Paused,Restarting,ExitCode,StartedAt,FinishedAt",
		"State.Health?.Status", "State.Health?.Log?.*",
		"Config.Labels?.*",
		"HostConfig.NanoCpus,CpuQuota,CpuPeriod,Memory,MemoryReservation",
		"NetworkSettings.Networks?.*"),
	// A zero in stats already means that nothing was measured, but for the cache that is taken off the memory.
	httpguard.Require(`GET .*/containers/[^/]+/stats`, "memory_stats?.stats?.*"),
	httpguard.Require(`GET .*/info`, "MemTotal"),
	httpguard.Require(`GET .*/volumes`, "Volumes?.*.Name"),
	httpguard.Require(`GET .*/services`, "*.ID,CreatedAt,UpdatedAt", "*.Version.Index", "*.Spec.Name,Mode,TaskTemplate"),
	httpguard.Require(`GET .*/tasks`, "*.ID,CreatedAt,Spec,DesiredState", "*.Status.State,Timestamp"),
}
