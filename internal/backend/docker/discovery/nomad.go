package discovery

import (
	"context"
	"slices"
	"time"

	"hpad/internal/backend/nomad"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
)

type nomadFeed struct {
	blocks *nomad.ScalingBlocks[[]driver.Entry]
}

// Nomad finds the hpa blocks in the scaling policies of the namespaces, or of all if none is named.
func Nomad(cluster *nomad.Backend, namespaces []string) driver.Feed {
	return nomadFeed{nomad.NewScalingBlocks(cluster, namespaces, readBlock)}
}

// readBlock returns no entry for a block that has no hpa.
func readBlock(block manifest.ScalingBlock) []driver.Entry {
	var listing driver.Listing
	add(&listing, driver.ID{Kind: manifest.NomadGroup, Namespace: block.Namespace, Name: block.Carrier().Reference().Name}, manifest.ReadScalingBlock(block))
	return listing.Entries
}

func (nomadFeed) Name() string { return "Nomad" }

func (f nomadFeed) Run(ctx context.Context, publish func(driver.Listing)) {
	repeat(ctx, time.Second, f.look, publish)
}

// Remind implements [driver.RemindedFeed].
func (f nomadFeed) Remind(targets []driver.ID) {
	for _, target := range targets {
		if target.Kind == manifest.NomadGroup {
			f.blocks.Expect(target.Namespace)
		}
	}
}

func (f nomadFeed) look(ctx context.Context) driver.Listing {
	blocks, err := f.blocks.Next(ctx)
	if err != nil {
		return driver.Listing{Err: err}
	}
	listing := driver.Listing{Entries: slices.Concat(blocks...), Hidden: f.blocks.Hidden()}
	// Nomad does not tell of the namespaces that the token never saw.
	if len(blocks) == 0 && listing.Hidden == nil {
		listing.Notes = []string{"no Nomad job has a scaling block, or the token lacks list-jobs and read-job where one does"}
	}
	return listing
}
