package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hpad/internal/manifest"
	"hpad/internal/state"
)

const (
	// commitPatience is how long a store that hangs can delay a scale-up.
	commitPatience = 3 * time.Second
	saveTimeout    = 10 * time.Second
	saveRetry      = 2 * time.Second
	// storeCheckPeriod is how soon an agent with nothing to save notices that its store was removed.
	storeCheckPeriod = 5 * time.Second
	// A small batch keeps an intent from waiting behind a thousand other records.
	saveBatch = 64
)

var errNotKept = errors.New("this agent no longer runs the policy")

// keeper has each policy's record, and stores those that changed, in batches.
type keeper struct {
	save func(context.Context, map[manifest.Key]*state.Record) error
	// report hears whether the store works, at each use of it.
	report func(error)
	// storeLost reports whether every record must be stored again.
	storeLost func() bool
	delay     time.Duration
	kick      chan struct{}

	mu sync.Mutex
	// A stored record is that of its key's holder or, if no policy has that key, an orphan.
	holders map[manifest.Key]*worker
	orphans map[manifest.Key]orphan
	unsaved map[manifest.Key]unsaved
	// The true state of a target is with its custodian or, if it has none, in the orphan that orphanOf names.
	// Any other record of that target is an old copy.
	custodians map[state.Target]*worker
	orphanOf   map[state.Target]manifest.Key
	// elsewhere has what other agents left of each target, until a worker takes that target over.
	elsewhere map[state.Target]state.Record
}

// unsaved is when a record is to be stored, and who waits for that.
type unsaved struct {
	due     time.Time
	waiters []chan<- error
}

func newKeeper(t *term, stored state.Stored, report func(error)) *keeper {
	k := &keeper{
		save: t.save, report: report, storeLost: t.storeLost, delay: t.setup.SaveDelay, kick: make(chan struct{}, 1),
		holders: map[manifest.Key]*worker{}, orphans: map[manifest.Key]orphan{}, unsaved: map[manifest.Key]unsaved{},
		custodians: map[state.Target]*worker{}, orphanOf: map[state.Target]manifest.Key{}, elsewhere: map[state.Target]state.Record{},
	}
	for _, record := range stored.Records {
		k.addOrphan(record, unclaimedLife)
	}
	for _, record := range stored.Elsewhere {
		k.elsewhere[record.Target] = k.elsewhere[record.Target].Merged(record)
	}
	return k
}

// saveLater has a worker's record stored in a while, and saveSoon at once. Neither waits for that.
func (k *keeper) saveLater(w *worker) { k.request(w, time.Now().Add(k.delay)) }
func (k *keeper) saveSoon(w *worker)  { k.request(w, time.Time{}) }

// commit returns once a worker's record is stored as it is now.
func (k *keeper) commit(ctx context.Context, w *worker) error {
	saved := make(chan error, 1)
	if !k.request(w, time.Time{}, saved) {
		return errNotKept
	}
	select {
	case err := <-saved:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(commitPatience):
		err := fmt.Errorf("a save has not ended within %s", commitPatience)
		k.report(err)
		return err
	}
}

func (k *keeper) request(w *worker, due time.Time, waiters ...chan<- error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holders[w.key] == w {
		k.schedule(w.key, due, waiters...)
	}
	return k.holders[w.key] == w
}

func (k *keeper) schedule(key manifest.Key, due time.Time, waiters ...chan<- error) {
	u, known := k.unsaved[key]
	if !known || due.Before(u.due) {
		u.due = due
		nudge(k.kick)
	}
	u.waiters = append(u.waiters, waiters...)
	k.unsaved[key] = u
}

func (k *keeper) scheduleAll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key := range k.holders {
		k.schedule(key, time.Time{})
	}
	for key := range k.orphans {
		k.schedule(key, time.Time{})
	}
}

// run stores each record when it is due, until ctx ends.
func (k *keeper) run(ctx context.Context) {
	sweep := time.NewTicker(time.Minute)
	defer sweep.Stop()
	for ctx.Err() == nil {
		if saved, _ := k.saveBatch(ctx, time.Now()); saved {
			continue
		}
		select {
		case <-ctx.Done():
		case <-k.kick:
		case <-k.nextDue():
		case <-time.After(storeCheckPeriod):
		case <-sweep.C:
			k.expireOrphans()
		}
	}
}

// flush stores all that is left, once run has returned.
func (k *keeper) flush(ctx context.Context) {
	for saved, err := true, error(nil); saved && err == nil; {
		saved, err = k.saveBatch(ctx, time.Now().Add(unclaimedLife))
	}
}

// saveBatch stores the most urgent of the records that are due by a time, and reports whether there were any.
func (k *keeper) saveBatch(ctx context.Context, by time.Time) (bool, error) {
	if k.storeLost() {
		k.scheduleAll()
	}
	records, waiters := k.takeBatch(by)
	if len(records) == 0 {
		return false, nil
	}
	timed, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := k.save(timed, records)
	if !errors.Is(ctx.Err(), context.Canceled) {
		k.report(err)
	}
	for _, waiter := range waiters {
		waiter <- err
	}
	if err != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		for key := range records {
			k.schedule(key, time.Now().Add(saveRetry))
		}
	}
	return true, err
}

func (k *keeper) takeBatch(by time.Time) (records map[manifest.Key]*state.Record, waiters []chan<- error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(k.unsaved)), func(key manifest.Key) bool { return k.unsaved[key].due.After(by) })
	slices.SortFunc(keys, func(a, b manifest.Key) int { return k.unsaved[a].due.Compare(k.unsaved[b].due) })
	records = map[manifest.Key]*state.Record{}
	for _, key := range keys[:min(len(keys), saveBatch)] {
		records[key], waiters = nil, append(waiters, k.unsaved[key].waiters...)
		if w := k.holders[key]; w != nil {
			records[key] = new(w.record())
		} else if o, found := k.orphans[key]; found {
			records[key] = &o.record
		}
		delete(k.unsaved, key)
	}
	return records, waiters
}

// nextDue fires when a record is, and never if all are stored.
func (k *keeper) nextDue() <-chan time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.unsaved) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Values(k.unsaved)), func(a, b unsaved) int { return a.due.Compare(b.due) })
	return time.After(time.Until(first.due))
}
