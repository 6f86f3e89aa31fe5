package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/manifest"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/tree"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/targets"
)

// roster is which policies run. Only the goroutine of Run changes it.
type roster struct {
	setup   workload.Setup
	owners  *owners
	running sync.WaitGroup
	// The first feed is the files, and the others are embedded.
	feeds []*feed
	named map[manifest.Key]*listed
	// lastFromFile is the worker whose first bid the next one's waits for.
	lastFromFile *worker
}

// feed is a feed, and the policies that run from it.
type feed struct {
	workload.Feed
	embedded bool
	journal  journal
	heard    bool
	err      error
	entries  []*listed
}

// listed is one entry of a feed. Its HPA is the last good one, and the worker is nil until it has had one.
type listed struct {
	workload.Entry
	worker *worker
	stop   context.CancelFunc
}

func newRoster(setup workload.Setup) *roster {
	r := &roster{setup: setup, owners: &owners{byTarget: map[workload.ID]*worker{}, orphaned: map[workload.ID]*pause{}}, named: map[manifest.Key]*listed{}}
	for i, f := range append([]workload.Feed{setup.Files}, setup.Feeds...) {
		r.feeds = append(r.feeds, &feed{Feed: f, embedded: i > 0, journal: newJournal(setup.Log, nil)})
	}
	return r
}

// apply starts, edits and stops policies to match a listing.
func (r *roster) apply(ctx context.Context, f *feed, listing workload.Listing) {
	defer func() { f.heard = true }()
	if f.err = listing.Err; f.err != nil {
		f.journal.raise(finding{topic: "feed", level: hclog.Warn, summary: "cannot look for policies", reason: status.FailedDiscovery,
			detail: f.err.Error(), fields: []any{"backend", f.Name()}})
		return
	}

	gone := map[string]*listed{}
	for _, l := range f.entries {
		gone[l.ID] = l
	}
	f.entries = nil
	for _, entry := range listing.Entries {
		l := cmp.Or(gone[entry.ID], &listed{})
		l.ID, l.Where, l.Err = entry.ID, entry.Where, entry.Err
		f.entries = append(f.entries, l)
		delete(gone, entry.ID)
	}
	for l := range maps.Values(gone) {
		if l.worker != nil {
			l.worker.log.Info("policy removed; the count stays as it is")
			r.dismiss(l)
		}
	}

	var findings []finding
	for i, l := range f.entries {
		if hpa := listing.Entries[i].HPA; hpa != nil && l.worker != nil {
			l.edit(*hpa)
		} else if hpa != nil {
			r.start(ctx, l, *hpa, f.embedded, f.embedded || f.heard)
		}
		if l.Err != nil && l.worker != nil {
			l.worker.chronicle.AddEvent(r.setup.WallClock(), status.Warning, string(f.mistakeReason()), l.mistakes(), l.mistakes())
		}
		if l.Err != nil {
			findings = append(findings, finding{topic: l.Where, level: hclog.Warn, summary: "policy has mistakes", reason: f.mistakeReason(),
				detail: l.mistakes(), exact: true, fields: []any{"in", text.Line(l.Where)}})
		}
	}
	for _, note := range listing.Notes {
		findings = append(findings, finding{topic: note, level: hclog.Info, summary: "about finding policies", reason: "Discovery", detail: note})
	}
	f.journal.update(findings)
}

func (r *roster) start(ctx context.Context, l *listed, hpa manifest.HPA, embedded, isNews bool) {
	// An embedded policy's name comes from someone's job, and must not displace another policy.
	for embedded && r.named[hpa.Key()] != nil {
		hpa.Metadata.Name = manifest.FitName(hpa.Metadata.Name) + fmt.Sprintf("-%.3x", sha256.Sum256([]byte(l.ID)))
	}
	displaced := r.named[hpa.Key()]
	if displaced != nil {
		r.dismiss(displaced)
	}

	w := newWorker(hpa, r.setup, r.owners, embedded)
	if r.lastFromFile != nil {
		w.earlier = r.lastFromFile.claimed
	}
	if !embedded {
		r.lastFromFile = w
	}
	if isNews {
		w.log.Info("policy found", "in", text.Line(l.Where))
	}
	life, stop := context.WithCancel(ctx)
	l.HPA, l.worker, l.stop, r.named[w.key] = &hpa, w, stop, l
	r.running.Go(func() { w.run(life) })

	if displaced != nil {
		r.start(ctx, displaced, *displaced.HPA, true, true)
	}
}

func (r *roster) dismiss(l *listed) {
	if p := l.worker.pause.Load(); p != nil {
		r.owners.keepPause(l.worker.snapshot.Load().Target, p)
	}
	l.worker.dismissed.Store(true)
	l.stop()
	delete(r.named, l.worker.key)
}

// edit keeps the name that the policy started under, which its history belongs to.
func (l *listed) edit(hpa manifest.HPA) {
	hpa.Metadata.Name = l.worker.key.Name
	// Moving is no change.
	moved := *l.HPA
	moved.Origin, l.HPA = hpa.Origin, &hpa
	if !reflect.DeepEqual(hpa, moved) {
		l.worker.announce("PolicyChanged", "policy changed")
		l.worker.edit(hpa)
	}
}

func (l *listed) mistakes() string {
	mistakes := strings.ReplaceAll(l.Err.Error(), "\n", "; ")
	if l.worker != nil {
		return mistakes + "; the last good policy goes on"
	}
	return mistakes
}

func (f *feed) mistakeReason() scaler.Reason {
	if f.embedded {
		return status.InvalidPolicy
	}
	return status.FailedReload
}

func (r *roster) view() *view {
	v := &view{byKey: map[manifest.Key]*worker{}, origins: map[*worker]tree.Pos{}, stale: map[*worker]targets.Note{}}
	for _, f := range r.feeds {
		if !f.heard {
			v.awaited = append(v.awaited, f.Name())
		}
		if f.err != nil {
			v.problems = append(v.problems, status.Problem{Subject: f.Name(), Reason: status.FailedDiscovery, Message: f.err.Error()})
		}
		reported := map[string]bool{}
		for _, l := range f.entries {
			if l.worker != nil {
				v.workers, v.byKey[l.worker.key] = append(v.workers, l.worker), l.worker
				v.origins[l.worker] = l.HPA.Origin
			}
			if l.Err == nil {
				continue
			}
			v.stale[l.worker] = targets.Note{Reason: string(f.mistakeReason()), Message: l.mistakes(), Warning: true}
			if !reported[l.Where] {
				v.problems, reported[l.Where] = append(v.problems, status.Problem{Subject: l.Where, Reason: string(f.mistakeReason()), Message: l.mistakes()}), true
			}
		}
	}
	return v
}
