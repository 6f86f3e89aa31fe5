// Package compose scales a service of a Docker Compose project by talking to the engine.
//
// A new replica is a clone of a running one, the template. Running `docker compose up --scale` instead would apply
// the files as they are now, with the agent's variables, and recreate the running replicas if anything differs.
//
// Start reading at Observe and Scale in compose.go. Both begin by inspecting the containers into a service (service.go).
// The client of the engine is in internal/backend/docker.
//
//	Observe    busy.go, project.go   is someone stopping the service, or running `docker compose up`?
//	           release.go, proven.go which container is the template, and has its release run well?
//	           limits.go             which settings cap the count, such as a fixed host port?
//	           deploy.go             did a deploy reset the count?
//	           requests.go           what is a utilization a percentage of?
//	Scale up   scale_up.go, clone.go create, start and verify the clones
//	           injected_files.go, self_contained.go, podman.go, image*.go
//	                                 give a clone what the template's settings do not show
//	Scale down scale_down.go         choose, drain, stop and remove containers
//	           removals.go           store that decision first, so that it survives a crash
//	Maintain   maintain.go           finish interrupted removals; replace.go replaces dead replicas
//	Supervise  proxies.go            tell proxies the replicas' addresses
//
// survey.go applies the same rules for `hpad init`, and folder.go finds the project of the working directory.
//
// # Zero
//
// A service whose policy allows 0 replicas may sleep (sleep.go). At 0, one container stays parked: stopped, but not removed.
// If that container goes too, absence.go works out whether a person took the service down. If no one did,
// recreate.go creates a container again, from the saved template (saved_template.go) or with Compose itself (compose_cli.go).
package compose
