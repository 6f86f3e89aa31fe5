package driver

import (
	"context"
	"fmt"
	"iter"
	"os"

	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
	"hpad/scaler"
)

// Surveyor is a target driver that reads the files which define its workloads, and tells `hpad init` which of those can scale.
type Surveyor interface {
	// Defines reports whether a file defines workloads of this driver.
	Defines(file tree.File) bool
	// Survey looks at the workloads of some files or, given none, at those of the working directory. It changes nothing.
	// It asks the backend what runs, and goes by the files alone if that does not answer. It may return both surveys and an error.
	Survey(ctx context.Context, files []tree.File) ([]Survey, error)
}

// FolderDiscoverer is a [Discoverer] that can limit its search to the workloads which the working directory defines.
type FolderDiscoverer interface {
	// DiscoverInFolder returns the files of the working directory that carry policies, and has the driver look for those
	// policies in the running workloads. It contacts nothing, and the settings may widen the search or turn it off.
	DiscoverInFolder() (files []string)
}

// Survey describes one project or job.
type Survey struct {
	// Title is for people, as in "Compose project shop".
	Title string
	// IsDeployed is set if the backend showed the project or the job.
	IsDeployed bool
	// Notes say what could not be seen.
	Notes      []string
	Candidates []Candidate
}

// Candidate is a workload that may get a policy.
type Candidate struct {
	manifest.Carrier
	// EmbeddedPolicy says where the workload carries a policy, if it does.
	EmbeddedPolicy string
	// Obstacles are the reasons to write no policy. Notes are what the owner of a policy should know.
	Obstacles []Obstacle
	Notes     []string

	// Running is the present count, and Declared is the count in the file. Each is 0 if it is not known.
	Running, Declared int
	// Bounds are nil if the workload sets none. BoundsAreChosen tells those that its owner chose from a mere limit.
	Bounds          *scaler.Bounds
	BoundsAreChosen bool

	// CPURequest says where the request comes from. If it is empty there is none, and HowToRequest says how to set one.
	CPURequest, HowToRequest string
	// CPULimit is 0 if there is none.
	CPULimit scaler.Milli
}

// Obstacle is a setting that stands in the way of scaling. Its message has the cause and the fix.
type Obstacle struct {
	Pos     tree.Pos
	Message string
}

// Block adds an obstacle.
func (c *Candidate) Block(pos tree.Pos, format string, args ...any) {
	c.Obstacles = append(c.Obstacles, Obstacle{pos, fmt.Sprintf(format, args...)})
}

// MinReplicas is the lowest bound that takes nothing away from what runs, or from what the file asks for.
func (c *Candidate) MinReplicas() int {
	least := max(c.Running, c.Declared, 1)
	if c.Bounds != nil {
		return max(least, c.Bounds.Min)
	}
	return least
}

// FilesInFolder parses the files of the working directory whose names match, one at a time.
// It leaves out pipes and devices, which would block.
func FilesInFolder(matches func(name string) bool) iter.Seq[tree.File] {
	return func(yield func(tree.File) bool) {
		names, _ := manifest.Files(".") // A folder that cannot be listed shows no file.
		for _, name := range names {
			if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || !matches(name) {
				continue
			}
			file := tree.ReadFile(name)
			file.Name = name
			if !yield(file) {
				return
			}
		}
	}
}
