package daemon

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/text"
)

// HowToStart is the advice for a folder that has no policy.
const HowToStart = "run `hpad init` in the folder of a Compose project or a Nomad job file, or name a policy file or folder with -f"

// Folder is what the working directory has for an agent that was given no policies and no config.
type Folder struct {
	// Policies are paths of policy files, and Carriers are the files of the workloads that have a policy inside them.
	Policies, Carriers []string
}

// logFolder says what the agent picked up by itself, or what to do if that was nothing.
func (d Daemon) logFolder(log hclog.Logger) {
	if d.Folder == nil {
		return
	}
	isSearching := len(d.discoverers()) > 0
	switch {
	case len(d.Policies.HPAs) > 0 || (len(d.Folder.Carriers) > 0 && isSearching):
		paths := slices.Concat(d.Folder.Policies, d.Folder.Carriers)
		log.Info("using the policies of this folder", "reason", "FoundPolicies", "in", text.Line(strings.Join(paths, ", ")))
	case isSearching:
		log.Info("this folder has no policy, so only those inside running workloads apply", "reason", "NoPolicies", "detail", "to add one, "+HowToStart)
	default:
		log.Warn("nothing to scale", "reason", "NoPolicies", "detail", HowToStart+"; then start the agent again")
	}
}
