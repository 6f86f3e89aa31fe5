package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/workload"
)

// Reasons of the problems with finding policies.
const (
	invalidPolicy   = "InvalidPolicy"
	failedDiscovery = "FailedDiscovery"
)

// roster is which policies run. Only the goroutine of Run changes it.
type roster struct {
	setup     workload.Setup
	owners    *owners
	fromFiles []*worker
	feeds     []*feed
	taken     map[manifest.Key]bool
}

// feed is a feed, and the policies that run from it.
type feed struct {
	workload.Feed
	journal  journal
	heard    bool
	err      error
	carriers map[workload.ID]*carrier
}

// carrier is one workload that has a policy in it.
type carrier struct {
	// hpa is its last good policy. The worker is nil until it has had one.
	hpa    manifest.HPA
	worker *worker
	stop   context.CancelFunc
	err    error
}

func newRoster(hpas []manifest.HPA, setup workload.Setup) *roster {
	r := &roster{setup: setup, owners: &owners{byTarget: map[workload.ID]*worker{}}, taken: map[manifest.Key]bool{}}
	for _, hpa := range hpas {
		r.fromFiles = append(r.fromFiles, r.newWorker(hpa, false))
	}
	for _, f := range setup.Feeds {
		r.feeds = append(r.feeds, &feed{Feed: f, journal: newJournal(setup.Log), carriers: map[workload.ID]*carrier{}})
	}
	return r
}

// newWorker makes one that bids for its target after the files' policies have.
func (r *roster) newWorker(hpa manifest.HPA, embedded bool) *worker {
	w := newWorker(hpa, r.setup, r.owners, embedded)
	if len(r.fromFiles) > 0 {
		w.earlier = r.fromFiles[len(r.fromFiles)-1].claimed
	}
	r.taken[w.key] = true
	return w
}

// apply starts, edits and stops policies to match a listing.
func (r *roster) apply(ctx context.Context, f *feed, listing workload.Listing, running *sync.WaitGroup) {
	if f.heard, f.err = true, listing.Err; f.err != nil {
		f.journal.raise(finding{topic: "feed", level: hclog.Warn, summary: "cannot look for policies", reason: failedDiscovery,
			detail: f.err.Error(), fields: []any{"backend", f.Name()}})
		return
	}

	gone := maps.Clone(f.carriers)
	for _, entry := range listing.Entries {
		delete(gone, entry.Carrier)
	}
	for id, c := range gone {
		if delete(f.carriers, id); c.worker != nil {
			c.stop()
			delete(r.taken, c.worker.key)
			c.worker.log.Info("policy removed; the count stays as it is")
		}
	}

	var findings []finding
	for _, entry := range listing.Entries {
		c := cmp.Or(f.carriers[entry.Carrier], &carrier{})
		f.carriers[entry.Carrier] = c
		if c.err = entry.Err; c.err == nil {
			r.adopt(ctx, c, entry, running)
			continue
		}
		findings = append(findings, finding{topic: entry.Carrier.String(), level: hclog.Warn, summary: "policy has mistakes", reason: invalidPolicy,
			detail: c.problem(), exact: true, fields: []any{"in", text.Line(entry.Carrier.String())}})
	}
	for _, note := range listing.Notes {
		findings = append(findings, finding{topic: note, level: hclog.Info, summary: "about finding policies", reason: "Discovery", detail: note})
	}
	f.journal.update(findings)
}

// adopt runs a carrier's good policy. It keeps the name that it was found under, which its history belongs to.
func (r *roster) adopt(ctx context.Context, c *carrier, entry workload.Entry, running *sync.WaitGroup) {
	hpa := *entry.HPA
	if c.worker != nil {
		if hpa.Metadata.Name = c.worker.key.Name; !reflect.DeepEqual(hpa, c.hpa) {
			c.hpa = hpa
			c.worker.log.Info("policy changed")
			c.worker.edit(hpa)
		}
		return
	}

	// Names come from other people's jobs, and one must not displace another's policy.
	for r.taken[hpa.Key()] {
		hpa.Metadata.Name = manifest.FitName(hpa.Metadata.Name) + fmt.Sprintf("-%.3x", sha256.Sum256([]byte(entry.Carrier.String())))
	}
	w := r.newWorker(hpa, true)
	ctx, stop := context.WithCancel(ctx)
	c.hpa, c.worker, c.stop = hpa, w, stop
	w.log.Info("policy found", "in", text.Line(entry.Carrier.String()))
	running.Go(func() { w.run(ctx) })
}

func (c *carrier) problem() string {
	mistakes := strings.ReplaceAll(c.err.Error(), "\n", "; ")
	if c.worker != nil {
		return mistakes + "; the last good policy goes on"
	}
	return mistakes
}

func (r *roster) view() *view {
	v := &view{workers: slices.Clone(r.fromFiles), stale: map[*worker]string{}}
	for _, f := range r.feeds {
		if !f.heard {
			v.awaited = append(v.awaited, f.Name())
		}
		if f.err != nil {
			v.problems = append(v.problems, status.Problem{Subject: f.Name(), Reason: failedDiscovery, Message: f.err.Error()})
		}
		byName := func(a, b workload.ID) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		}
		for _, id := range slices.SortedFunc(maps.Keys(f.carriers), byName) {
			c := f.carriers[id]
			if c.worker != nil {
				v.workers = append(v.workers, c.worker)
			}
			switch {
			case c.err == nil:
			case c.worker != nil:
				v.stale[c.worker] = c.problem()
			default:
				v.problems = append(v.problems, status.Problem{Subject: id.String(), Reason: invalidPolicy, Message: c.problem()})
			}
		}
	}
	return v
}
