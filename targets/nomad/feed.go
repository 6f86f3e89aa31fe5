package nomad

import (
	"context"
	"fmt"
	"slices"
	"time"

	backend "hpad/internal/backend/nomad"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// feed finds the hpa blocks in jobs' scaling policies.
type feed struct {
	blocks *backend.ScalingBlocks[[]driver.Entry]
}

// readBlock returns no entry for a block that has no hpa.
func readBlock(block manifest.ScalingBlock) []driver.Entry {
	var listing driver.Listing
	listing.Add(state.Target{Kind: manifest.NomadGroup, Namespace: block.Namespace, Name: block.Carrier().Reference().Name}, manifest.ReadScalingBlock(block))
	return listing.Entries
}

// feedOfJobs finds the policies of some jobs, and of no other.
func feedOfJobs(cluster *backend.Backend, jobs []backend.JobID) feed {
	read := func(block manifest.ScalingBlock) []driver.Entry {
		if !slices.Contains(jobs, backend.JobID{Namespace: block.Namespace, Name: block.Job}) {
			return nil
		}
		return readBlock(block)
	}
	return feed{backend.NewScalingBlocks(cluster, namespacesOf(jobs), read)}
}

func namespacesOf(jobs []backend.JobID) (namespaces []string) {
	for _, job := range jobs {
		namespaces = append(namespaces, job.Namespace)
	}
	return namespaces
}

func (feed) Name() string { return "Nomad" }

func (f feed) Run(ctx context.Context, publish func(driver.Listing)) {
	driver.Poll(ctx, time.Second, f.list, publish)
}

// Remind implements [driver.RemindedFeed].
func (f feed) Remind(targets []state.Target) {
	for _, target := range targets {
		if target.Kind == manifest.NomadGroup {
			f.blocks.Expect(target.Namespace)
		}
	}
}

func (f feed) list(ctx context.Context) driver.Listing {
	blocks, err := f.blocks.Next(ctx)
	if err != nil {
		return driver.Listing{Err: err}
	}
	listing := driver.Listing{Entries: slices.Concat(blocks...)}
	for _, namespace := range f.blocks.Hidden() {
		err := fmt.Errorf("permission denied: the Nomad token needs the capabilities list-jobs and read-job in namespace %q; to look only elsewhere, set nomad.namespaces", namespace)
		listing.Denied = append(listing.Denied, driver.DeniedNamespace{Place: driver.NamespaceOf(manifest.NomadGroup, namespace), Err: err})
	}
	// Nomad silently leaves out the namespaces that the token may not read, so an empty list may mean missing rights.
	if len(blocks) == 0 && listing.Denied == nil {
		listing.Notes = []string{"no Nomad job has a scaling block, or the token lacks list-jobs and read-job where one does"}
	}
	return listing
}
