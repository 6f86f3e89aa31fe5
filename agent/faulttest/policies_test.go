package faulttest

import (
	"context"
	"slices"
	"strings"

	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
)

// policyKind is one of the three policies that a service can have.
type policyKind string

const (
	inFile   policyKind = "file"
	renamed  policyKind = "renamed"
	embedded policyKind = "embedded"
)

// policySet is those that a service has at one time.
type policySet []policyKind

// feed lists those of its policies that the services have, again whenever that changes.
type feed struct {
	*world
	policies []policy
}

type policy struct {
	service string
	kind    policyKind
	hpa     *manifest.HPA
}

func (w *world) newFeed(kinds ...policyKind) feed {
	f := feed{world: w}
	for _, service := range serviceNames {
		for _, kind := range kinds {
			hpa := manifest.Read("policies.hcl", strings.NewReader(w.policy(service, kind))).HPAs[0]
			f.policies = append(f.policies, policy{service, kind, &hpa})
		}
	}
	return f
}

func (feed) Name() string { return "the policies" }

func (f feed) Run(ctx context.Context, publish func(driver.Listing)) {
	for {
		var listing driver.Listing
		var changed <-chan struct{}
		f.locked(func() {
			changed = f.policiesChanged
			for _, p := range f.policies {
				if slices.Contains(f.services[p.service].policies, p.kind) {
					listing.Entries = append(listing.Entries, driver.Entry{ID: p.hpa.Key().String(), HPA: p.hpa})
				}
			}
		})
		publish(listing)
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (w *world) setPolicies(s *service, policies policySet) {
	s.policies = policies
	close(w.policiesChanged)
	w.policiesChanged = make(chan struct{})
}
