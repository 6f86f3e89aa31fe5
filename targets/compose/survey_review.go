package compose

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	backend "hpad/internal/backend/docker"
	"hpad/internal/driver"
	"hpad/internal/driver/role"
	"hpad/internal/policy/composefile"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
	"hpad/scaler"
)

// review finds what stands in the way of scaling one service. It starts with the agent's own rules, and adds
// the cases in which the agent would clone a service if told to, but a first policy should not tell it to.
type review struct {
	driver.Candidate
	project *composefile.Project
	outline composefile.Outline
	// planned is the service as the files define it, and deployed as its containers show it. Service is deployed, unless that is nil.
	planned, deployed, service *service
	projectRuns                bool
	// omitted is that of the survey.
	omitted map[string]tree.Pos
}

func (r *review) candidate() driver.Candidate {
	r.Carrier = manifest.Carrier{Kind: manifest.ComposeService, Parent: r.project.Name, Child: r.service.name}
	r.Declared = r.outline.Replicas.Value
	if r.deployed != nil {
		r.Running = r.deployed.count()
	}
	r.findRequest()
	r.findEmbeddedPolicy()
	// Whoever wrote a policy has judged the service, and may have allowed its volumes to be shared.
	if r.EmbeddedPolicy != "" {
		r.service.sharedMounts = nil
		r.checkAgentRules()
		return r.Candidate
	}
	// The role comes first, since no other fix makes it safe to clone a database.
	r.checkRole()
	r.checkAgentRules()
	r.checkRuns()
	r.checkNetwork()
	r.checkMounts()
	return r.Candidate
}

func (r *review) place(keys ...string) tree.Pos { return r.project.Place(r.Child, keys...) }

func (r *review) findEmbeddedPolicy() {
	_, isLabelled := r.service.template.Config.Labels[manifest.SpecLabel]
	switch {
	case isLabelled || manifest.HasSpecLabel(r.project, r.Child):
		r.EmbeddedPolicy = r.place("labels", manifest.SpecLabel).FileLine()
	case hasPolicy(r.project, r.Child):
		r.EmbeddedPolicy = r.place(manifest.ComposeKey).FileLine()
	}
	if place, isOmitted := r.omitted[r.Child]; isOmitted {
		r.EmbeddedPolicy = cmp.Or(r.EmbeddedPolicy, place.FileLine())
		r.Block(place, "%s", manifest.OmittedPolicyAdvice(r.Child))
	}
	read := manifest.ReadService(r.project, r.Child)
	for _, problem := range read.Problems {
		if !problem.Warning {
			r.Block(problem.Pos, "%s: %s", problem.Path, problem.Message)
		}
	}
	needsRequest := func(m scaler.Metric) bool {
		return m.Target.Type == scaler.UtilizationTarget && scaler.Resource(m.Name) == scaler.CPU
	}
	for _, hpa := range read.HPAs {
		if r.CPURequest == "" && slices.ContainsFunc(hpa.Spec.Policy().Metrics, needsRequest) {
			r.Block(hpa.Origin, "the policy aims for a percentage of the CPU request, and there is none: %s", r.HowToRequest)
		}
	}
}

func (r *review) findRequest() {
	r.CPULimit = cpuLimit(r.service.template.HostConfig)
	r.HowToRequest = "give the service deploy.resources.reservations.cpus"
	switch request := r.service.requestOf(scaler.CPU); {
	case request.Err != nil:
		r.Notes = append(r.Notes, fmt.Sprintf("the CPU request cannot be used: %v", request.Err))
	case request.Amount > 0:
		r.CPURequest = fmt.Sprintf("%s, from %s", request.Amount, request.Origin)
	}
}

func (r *review) checkAgentRules() {
	if why := r.service.forbidden(); why != "" {
		r.Block(r.place("labels", backend.ScaleLabel), "%s", why)
	}
	if err := r.service.cloneMismatch(); err != nil {
		key, _, _ := strings.Cut(r.service.definition.Uncopyable, " ")
		r.Block(r.place(key), "%v", err)
	}
	r.Bounds = r.service.bounds()
	// The same host port is often published for both TCP and UDP.
	for _, limit := range slices.Compact(r.service.limits()) {
		if limit.maxReplicas > r.MinReplicas() {
			continue
		}
		if r.isFixedInFiles(limit) {
			limit.fix = "the files no longer have it, so run `docker compose up -d`"
		}
		r.Block(r.placeOf(limit), "%s", limit)
	}
}

// isFixedInFiles reports whether only the running containers still have a limit.
func (r *review) isFixedInFiles(limit replicaLimit) bool {
	isKnown := r.planned.filesErr == nil && r.outline.Ports.Err == nil && r.outline.Ports.Defaulted == nil && limit.key != "volumes"
	return isKnown && !slices.ContainsFunc(r.planned.limits(), func(planned replicaLimit) bool {
		return planned.key == limit.key && planned.maxReplicas <= limit.maxReplicas
	})
}

func (r *review) placeOf(limit replicaLimit) tree.Pos {
	if limit.key != "networks" {
		return r.project.PlaceOfItem(r.Child, limit.key, limit.value)
	}
	// The engine's name for a network is not the file's.
	network := r.planned.definition.Hidden.FixedAddressIn
	if r.project.Written(r.Child).Get("networks", network, "ipv4_address") != nil {
		return r.place("networks", network, "ipv4_address")
	}
	return r.place("networks", network, "ipv6_address")
}

// checkRuns finds a service that is not meant to keep running, or does not.
func (r *review) checkRuns() {
	if r.Running > 0 && r.outline.AwaitedBy == "" {
		return
	}
	countPlace := r.place("deploy", "replicas")
	if r.project.Written(r.Child).Get("scale") != nil {
		countPlace = r.place("scale")
	}
	switch {
	case r.outline.AwaitedBy != "":
		r.Block(r.project.Place(r.outline.AwaitedBy, "depends_on", r.Child), "it is a one-off job: %s waits for it to complete", r.outline.AwaitedBy)
	case r.deployed == nil && !r.outline.IsEnabled:
		r.Block(r.place("profiles"), "its profile is not running: start it with `docker compose --profile %s up -d`", r.project.Profiles(r.Child)[0])
	case r.outline.Replicas.Err != nil:
		r.Block(countPlace, "%v", r.outline.Replicas.Err)
	case r.Declared == 0:
		r.Block(countPlace, "its count is 0, and CPU cannot be measured with no replica: raise the count")
	case r.projectRuns && r.deployed == nil:
		r.Block(r.place(), "it has no container: start it with `docker compose up -d`")
	case r.projectRuns && r.deployed.template.State.Status == container.StateExited && r.deployed.template.State.ExitCode == 0:
		r.Block(r.place(), "it has ended, as a one-off job does: if it should keep running, start it with `docker compose up -d`")
	case r.projectRuns:
		r.Block(r.place(), "%s: start it with `docker compose up -d`", r.deployed.disabled())
	}
}

func (r *review) checkNetwork() {
	host := r.service.template.HostConfig
	switch mode := host.NetworkMode; {
	case mode.IsHost():
		r.Block(r.place("network_mode"), "on the host's network, its replicas would all listen on the same ports: remove network_mode%s", thenUp)
	case mode.IsContainer() || strings.HasPrefix(string(mode), "service:"):
		r.Block(r.place("network_mode"), "in another container's network, its replicas would all listen on the same ports: remove network_mode%s", thenUp)
	case r.deployed == nil && r.outline.Ports.Err != nil:
		r.Block(r.place("ports"), "it may have a fixed host port: %v", r.outline.Ports.Err)
	case len(host.PortBindings) > 0:
		r.Notes = append(r.Notes, "each replica gets a host port of its own, so put a proxy in front to spread the requests")
	}
}

// checkMounts finds the data that the agent's rule misses, which needs both a mount and the image's VOLUME.
func (r *review) checkMounts() {
	if r.deployed == nil && r.outline.Volumes.Err != nil {
		r.Block(r.place("volumes"), "it may keep data in a volume: %v", r.outline.Volumes.Err)
	}
	template := r.service.template
	shared := r.service.sharedMounts
	for _, m := range template.Mounts {
		place := r.project.PlaceOfItem(r.Child, "volumes", m.Destination)
		switch {
		case slices.Contains([]string{"docker.sock", "podman.sock"}, path.Base(m.Destination)):
			r.Block(place, "it has the engine's socket, so its replicas would each manage the same containers")
		case !slices.Contains(shared, m.Destination), backend.SharedData([]string{m.Destination}, template.Config.Volumes) != "":
		case role.IsDataPath(m.Destination), m.Type == mount.TypeVolume && !role.IsScratchPath(m.Destination):
			r.Block(place, "its replicas would all write to the mount at %s, which a database does not survive: if it holds no data to keep, make the mount read-only or anonymous", m.Destination)
		default:
			r.Notes = append(r.Notes, fmt.Sprintf("the replicas share the writable mount at %s", m.Destination))
		}
	}
	for _, volume := range slices.Sorted(maps.Keys(template.Config.Volumes)) {
		isShared := backend.SharedData(shared, map[string]struct{}{volume: {}}) != ""
		if !isShared && !role.IsScratchPath(volume) && !r.isReadOnly(volume) {
			r.Block(r.place("image"), "its image keeps data in the VOLUME %s, and each new replica would start with none", volume)
		}
	}
}

func (r *review) isReadOnly(target string) bool {
	return slices.ContainsFunc(r.service.template.Mounts, func(m container.MountPoint) bool { return m.Destination == path.Clean(target) && !m.RW })
}

func (r *review) checkRole() {
	image := cmp.Or(r.outline.Image, r.service.template.Config.Image)
	byImage := role.OfImage(image)
	if byImage == role.WebServer && r.outline.HasDependencies {
		byImage = role.Proxy
	}
	labels := slices.Sorted(maps.Keys(r.service.template.Config.Labels))
	hook := slices.IndexFunc(labels, func(label string) bool { return strings.HasPrefix(label, changeLabel) })
	switch count, byName := r.MinReplicas(), role.OfName(r.Child); {
	case byImage.Harm(count) != "":
		r.Block(r.place("image"), "by its image %s, it is %s", image, byImage.Harm(count))
	case byName.Harm(count) != "":
		r.Block(r.place(), "by its name, it is %s", byName.Harm(count))
	case hook >= 0 && role.Proxy.Harm(count) != "":
		r.Block(r.place("labels", labels[hook]), "by its label %s, it is %s", labels[hook], role.Proxy.Harm(count))
	}
}
