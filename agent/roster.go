package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/manifest"
	"hpad/internal/state"
	"hpad/internal/status"
	"hpad/internal/text"
	"hpad/internal/tree"
	"hpad/internal/workload"
	"hpad/scaler"
	"hpad/targets"
)

// roster is which policies there are. Only one goroutine changes it.
// A standby keeps one too, so that it has the last good version of each policy when it takes over.
type roster struct {
	log hclog.Logger
	// term is nil while the policies have no workers. Placed is set once it is known whether this agent leads.
	term   *term
	placed bool
	// The first feed is the files, and the others are embedded.
	feeds []*feed
	named map[manifest.Key]*listed
	// lastFromFile is closed once the latest policy from a file has made its first bid, which the next one's waits for.
	lastFromFile <-chan struct{}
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

// listed is one entry of a feed. Its HPA is the last good one, and nil until it has had one.
type listed struct {
	workload.Entry
	embedded bool
	worker   *worker
	stop     context.CancelFunc
}

func newRoster(setup Setup) *roster {
	r := &roster{log: setup.Log, named: map[manifest.Key]*listed{}}
	for i, f := range append([]workload.Feed{setup.Files}, setup.Feeds...) {
		r.feeds = append(r.feeds, &feed{Feed: f, embedded: i > 0, journal: newJournal(setup.Log, nil)})
	}
	return r
}

// apply starts, edits and stops policies to match a listing.
func (r *roster) apply(f *feed, listing workload.Listing) {
	defer func() { f.heard = true }()
	var findings []finding
	if f.err = cmp.Or(listing.Err, listing.Hidden); f.err != nil {
		findings = []finding{{topic: "feed", level: hclog.Warn, summary: "cannot look for policies", reason: status.FailedDiscovery,
			detail: f.err.Error(), fields: []any{"backend", f.Name()}}}
	}
	if listing.Err != nil {
		f.journal.raise(findings[0])
		return
	}

	gone := map[string]*listed{}
	for _, l := range f.entries {
		gone[l.ID] = l
	}
	f.entries = nil
	for _, entry := range listing.Entries {
		l := cmp.Or(gone[entry.ID], &listed{embedded: f.embedded})
		l.ID, l.Where, l.Err = entry.ID, entry.Where, entry.Err
		f.entries = append(f.entries, l)
		delete(gone, entry.ID)
	}
	for l := range maps.Values(gone) {
		if l.HPA != nil {
			r.log.Info("policy removed; the count stays as it is", "policy", l.HPA.Key().String())
			r.dismiss(l)
		}
	}

	for i, l := range f.entries {
		if hpa := listing.Entries[i].HPA; hpa != nil && l.HPA != nil {
			l.edit(*hpa)
		} else if hpa != nil {
			r.admit(l, *hpa, f.embedded || f.heard)
		}
		if l.Err != nil && l.worker != nil {
			l.worker.addEvent(status.Warning, string(f.mistakeReason()), l.mistakes(), l.mistakes())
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

func (r *roster) admit(l *listed, hpa manifest.HPA, isNews bool) {
	// An embedded policy's name comes from someone's job, and must not displace another policy.
	for l.embedded && r.named[hpa.Key()] != nil {
		hpa.Metadata.Name = manifest.FitName(hpa.Metadata.Name) + fmt.Sprintf("-%.3x", sha256.Sum256([]byte(l.ID)))
	}
	displaced := r.named[hpa.Key()]
	if displaced != nil {
		r.dismiss(displaced)
	}
	if isNews {
		r.log.Info("policy found", "policy", hpa.Key().String(), "in", text.Line(l.Where))
	}
	l.HPA, r.named[hpa.Key()] = &hpa, l
	r.start(l)
	if displaced != nil {
		r.admit(displaced, *displaced.HPA, true)
	}
}

// start gives a policy a worker, if this agent leads.
func (r *roster) start(l *listed) {
	if l.worker = nil; r.term == nil || l.HPA == nil {
		return
	}
	w := r.term.keeper.hold(l.HPA.Key(), func(record state.Record) *worker { return newWorker(*l.HPA, l.embedded, r.term, record) })
	if w.earlier = r.lastFromFile; !l.embedded {
		r.lastFromFile = w.claimed
	}
	life, stop := context.WithCancel(r.term.life)
	l.worker, l.stop = w, stop
	start := r.term.pace.start()
	r.term.workers.Go(func() { w.run(life, start) })
}

func (r *roster) dismiss(l *listed) {
	delete(r.named, l.HPA.Key())
	if w := l.worker; w != nil {
		// In this order, so that the worker begins no write once a successor can have its target.
		l.stop()
		w.dismissed.Store(true)
	}
}

// enter starts the workers of a new term. For nil, it forgets those of the last, which end with it.
func (r *roster) enter(t *term) {
	r.term, r.placed, r.lastFromFile = t, true, nil
	for _, f := range r.feeds {
		for _, l := range f.entries {
			r.start(l)
		}
	}
}

// edit keeps the name that the policy started under, which its history belongs to.
func (l *listed) edit(hpa manifest.HPA) {
	hpa.Metadata.Name = l.HPA.Metadata.Name
	// Moving is no change.
	moved := *l.HPA
	moved.Origin, l.HPA = hpa.Origin, &hpa
	if l.worker != nil && !reflect.DeepEqual(hpa, moved) {
		l.worker.announce("PolicyChanged", "policy changed")
		l.worker.edit(hpa)
	}
}

func (l *listed) mistakes() string {
	mistakes := strings.ReplaceAll(l.Err.Error(), "\n", "; ")
	if l.HPA != nil {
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
	v := &view{term: r.term, placed: r.placed, byKey: map[manifest.Key]*worker{}, origins: map[*worker]tree.Pos{}, stale: map[*worker]targets.Note{}}
	for _, f := range r.feeds {
		if !f.heard {
			v.awaited = append(v.awaited, f.Name())
		}
		if f.err != nil {
			v.problems = append(v.problems, status.Problem{Subject: f.Name(), Reason: status.FailedDiscovery, Message: clip(f.err.Error())})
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
