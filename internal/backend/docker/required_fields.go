package docker

import "hpad/internal/httpguard"

// required lists the fields that each reply must have, because a missing field would be misread as zero. Docker and
// Podman always send them. A swarm omits every zero value, so fewer of its fields can be required.
var required = []httpguard.Route{
	httpguard.Require(`GET .*/containers/json`, "*.Id,State,ImageID", "*.Labels?.*"),
	httpguard.Require(`GET .*/containers/[^/]+/json`,
		"Id,Name,Created,Image,RestartCount",
		"State.Status,Running,Paused,Restarting,ExitCode,StartedAt,FinishedAt",
		"State.Health?.Status", "State.Health?.Log?.*",
		"Config.Labels?.*",
		"HostConfig.NanoCpus,CpuQuota,CpuPeriod,Memory,MemoryReservation",
		"NetworkSettings.Networks?.*"),
	// In stats a zero already means "not measured". The exception is the cache, which is subtracted from the memory.
	httpguard.Require(`GET .*/containers/[^/]+/stats`, "memory_stats?.stats?.*"),
	httpguard.Require(`GET .*/info`, "MemTotal"),
	httpguard.Require(`GET .*/volumes`, "Volumes?.*.Name"),
	httpguard.Require(`GET .*/services`, "*.ID,CreatedAt,UpdatedAt", "*.Version.Index", "*.Spec.Name,Mode,TaskTemplate"),
	httpguard.Require(`GET .*/tasks`, "*.ID,CreatedAt,Spec,DesiredState", "*.Status.State,Timestamp"),
}
