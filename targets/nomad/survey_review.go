package nomad

import (
	"cmp"
	"path"
	"slices"
	"strings"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/driver"
	"hpad/internal/driver/role"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// review finds what stands in the way of scaling one group. It starts with the agent's own rules, and adds
// the cases in which the agent would scale a group if told to, but a first policy should not tell it to.
type review struct {
	driver.Candidate
	file jobFile
	// block is the group in the file. It has no value if only the running job has the group.
	block tree.Field
	// spec and group are the running job's if isLive is set, and otherwise the file's.
	spec   backend.Spec
	group  backend.Group
	isLive bool
}

func (r *review) check() {
	r.Carrier = manifest.Carrier{Kind: manifest.NomadGroup, Namespace: r.file.id.Namespace, Parent: r.file.id.Name, Child: r.group.Name}
	if r.isLive {
		r.Running = r.group.Count
	}
	r.findRequest()
	if hpa := hpaOf(r.block.Value); hpa != nil {
		r.EmbeddedPolicy = hpa.Pos.FileLine()
	} else if r.group.Scaling != nil && r.group.Scaling.HasHPA {
		r.EmbeddedPolicy = "the scaling block of the running job"
	}
	if err := checkType(r.spec); err != nil {
		r.Block(cmp.Or(r.file.Value.Get("type"), r.file.Value).Pos, "%v", err)
		return
	}
	r.checkAgentRules()
	// Whoever wrote a policy has judged the group.
	if r.EmbeddedPolicy != "" {
		return
	}
	if r.block.Value == nil {
		r.Block(r.file.Pos, "the file does not spell this group out, so its ports and volumes are not known")
		return
	}
	r.checkRole()
	r.checkCount()
	r.checkPorts()
	r.checkVolumes()
	r.checkDynamicBlocks()
}

// place returns where the group has a key, or else as much of the way to it as the file has.
func (r *review) place(keys ...string) tree.Pos {
	for ; r.block.Value != nil; keys = keys[:len(keys)-1] {
		if node := r.block.Value.Get(keys...); node != nil {
			return node.Pos
		}
	}
	return r.file.Pos
}

func (r *review) tasks() []tree.Field { return blocks(r.block.Value, "task") }

// findRequest does not take Nomad's default of 100 MHz for a request, since an idle program can exceed that.
func (r *review) findRequest() {
	r.HowToRequest = "give the group's tasks a cpu in their resources"
	for _, task := range r.tasks() {
		isMain := task.Value.Get("lifecycle") == nil
		if isMain && cmp.Or(task.Value.Get("resources", "cpu"), task.Value.Get("resources", "cores")) != nil {
			r.CPURequest = "what the resources of the group's tasks reserve"
		}
	}
}

func (r *review) checkAgentRules() {
	if strings.Contains(r.Child, "/") {
		r.Block(r.place(), "hpad cannot scale a group whose name has a slash: rename it")
	}
	state := stateOfSpec(r.spec, r.group)
	switch {
	case r.spec.Stopped:
		r.Block(r.file.Pos, "%s: start it with `nomad job run`", state.Disabled)
	case state.Disabled != "":
		r.Block(r.place("scaling", "enabled"), "%s: remove that line", state.Disabled)
	}
	for _, note := range state.Notes {
		r.Block(r.place("scaling", "policy", "check"), "%s; `hpad convert` turns them into a policy", note.Message)
	}
	r.Bounds = state.Bounds
	r.BoundsAreChosen = true
}

func (r *review) checkCount() {
	for _, keys := range [][]string{{"count"}, {"scaling", "min"}, {"scaling", "max"}} {
		if !r.isLive && isExpression(r.block.Value.Get(keys...)) {
			r.Block(r.place(keys...), "only Nomad can evaluate this %s: run the job, so that hpad can ask for it", keys[len(keys)-1])
			return
		}
	}
	if !r.isLive && isExpression(r.file.Value.Get("type")) {
		r.Block(r.file.Value.Get("type").Pos, "only Nomad can evaluate the job's type: run the job, so that hpad can ask for it")
	}
	switch {
	case r.group.Count == 0:
		r.Block(r.place("count"), "its count is 0, and CPU cannot be measured with no replica: raise the count")
	case r.Bounds != nil && r.Bounds.Max <= r.MinReplicas():
		r.Block(r.place("scaling", "max"), "the scaling block's max leaves no room above the count of %d: raise it", r.MinReplicas())
	}
}

func (r *review) checkRole() {
	for _, task := range r.tasks() {
		// A sidecar is often a proxy or a cache, and is meant to be in each replica.
		if task.Value.Get("lifecycle") != nil {
			continue
		}
		image := task.Value.Get("config", "image")
		if harm := role.OfImage(r.file.written(image)).Harm(r.MinReplicas()); harm != "" {
			r.Block(image.Pos, "by its image %s, it is %s", r.file.written(image), harm)
			return
		}
		// A task that runs a program of the host has no image.
		if image == nil && role.OfName(task.Key) == role.Database {
			r.Block(task.Pos, "by the name of its task, it is %s", role.Database.Harm(r.MinReplicas()))
			return
		}
	}
	byName := role.OfName(r.Child)
	if len(r.spec.Groups) == 1 {
		byName = max(byName, role.OfName(r.Parent))
	}
	if harm := byName.Harm(r.MinReplicas()); harm != "" {
		r.Block(r.place(), "by its name, it is %s", harm)
	}
}

func (r *review) checkPorts() {
	networks := r.block.Value.All("network")
	for _, task := range r.tasks() {
		// Before Nomad 0.12, the ports were among a task's resources.
		networks = append(networks, task.Value.Get("resources").All("network")...)
	}
	var ports []tree.Field
	for _, network := range networks {
		ports = append(ports, blocks(network.Value, "port")...)
	}
	for _, port := range ports {
		if static := port.Value.Get("static"); isExpression(static) || number(static) != 0 {
			r.Block(static.Pos, "the static port %s allows one replica on each client: remove static, and put a proxy in front", port.Key)
		}
	}
	for _, task := range r.tasks() {
		if mode := task.Value.Get("config", "network_mode"); mode.String() == "host" && len(ports) == 0 {
			r.Block(mode.Pos, "on the host's network, replicas on one client would listen on the same ports: give the group a dynamic port to listen on")
		}
	}
}

func (r *review) checkVolumes() {
	for _, volume := range blocks(r.block.Value, "volume") {
		switch {
		case volume.Value.Get("per_alloc").String() == "true":
			r.Block(volume.Pos, "each replica needs a volume %s of its own, and hpad creates none", volume.Key)
		case volume.Value.Get("read_only").String() != "true":
			r.Block(volume.Pos, "its replicas would write to the same volume %s, which a database does not survive: set read_only = true, or remove it", volume.Key)
		}
	}
	if sticky := r.block.Value.Get("ephemeral_disk", "sticky"); sticky.String() == "true" {
		r.Block(sticky.Pos, "it keeps data on a sticky disk, and each new replica would start with none")
	}
	for _, task := range r.tasks() {
		for _, m := range r.file.containerMounts(task.Value.Get("config")) {
			if m.isShared && (m.isVolume || role.IsDataPath(m.target)) {
				r.Block(m.pos, "replicas on one client would write to the mount at %s, which a database does not survive: make the mount read-only", m.target)
			}
		}
	}
}

// containerMount is a mount in the config of a docker or podman task.
type containerMount struct {
	pos    tree.Pos
	target string
	// isShared is set if it is writable, and its source lies outside the allocation's own folder.
	isShared, isVolume bool
}

func (j jobFile) containerMounts(config *tree.Node) (mounts []containerMount) {
	hasDriver := config.Get("volume_driver") != nil
	for _, item := range config.Get("volumes").Elements() {
		source, rest, _ := strings.Cut(j.written(item), ":")
		target, options, _ := strings.Cut(rest, ":")
		isWritable := !slices.Contains(strings.Split(options, ","), "ro")
		mounts = append(mounts, containerMount{item.Pos, target, isWritable && (hasDriver || mayBeOnHost(source)), hasDriver})
	}
	entries := slices.Clone(config.Get("mounts").Elements())
	for _, block := range config.All("mount") {
		entries = append(entries, block.Value)
	}
	for _, entry := range entries {
		source := j.written(entry.Get("source"))
		isVolume := cmp.Or(entry.Get("type").String(), "volume") == "volume" && entry.Get("source") != nil
		isWritable := entry.Get("readonly").String() != "true"
		mounts = append(mounts, containerMount{entry.Pos, j.written(entry.Get("target")), isWritable && (isVolume || mayBeOnHost(source)), isVolume})
	}
	return mounts
}

// mayBeOnHost is false for a path in the allocation's own folder, which is relative or starts with one of Nomad's variables.
func mayBeOnHost(source string) bool {
	return path.IsAbs(source) || (strings.HasPrefix(source, "${") && !strings.HasPrefix(source, "${NOMAD_"))
}

// checkDynamicBlocks finds the ports, volumes and tasks that the other checks cannot see.
func (r *review) checkDynamicBlocks() {
	for _, block := range slices.Concat(blocks(r.block.Value, "dynamic"), blocks(r.block.Value.Get("network"), "dynamic")) {
		if slices.Contains([]string{"network", "port", "volume", "task"}, block.Key) {
			r.Block(block.Pos, "only Nomad can evaluate this dynamic %s, so it may hide a static port or a database", block.Key)
		}
	}
}
