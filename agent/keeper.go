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
	// removedLife is how long the record of a removed policy waits for it to come back, perhaps under another name.
	removedLife = 10 * time.Minute
	// unclaimedLife is the same for a record that was loaded: its policy may be in a backend that is down.
	unclaimedLife = 24 * time.Hour

	// commitPatience is how long a store that hangs can delay a scale-up.
	commitPatience = 3 * time.Second
	saveTimeout    = 10 * time.Second
	saveRetry      = 2 * time.Second
	// A small batch keeps an intent from waiting behind a thousand other records.
	saveBatch = 64
)

var errNotKept = errors.New("this agent no longer runs the policy")

// keeper has each policy's record, and stores those that changed, in batches.
type keeper struct {
	save func(context.Context, map[manifest.Key]*state.Record) error
	// report hears whether the store works, at each use of it.
	report func(error)
	delay  time.Duration
	kick   chan struct{}

	mu      sync.Mutex
	holders map[manifest.Key]*worker
	// orphans are the records that no policy has, and orphanOf finds one by its target.
	orphans  map[manifest.Key]orphan
	orphanOf map[state.Target]manifest.Key
	unsaved  map[manifest.Key]unsaved
}

type orphan struct {
	record  state.Record
	expires time.Time
}

// unsaved is when a record is to be stored, and who waits for that.
type unsaved struct {
	due     time.Time
	waiters []chan<- error
}

func newKeeper(records []state.Record, delay time.Duration, save func(context.Context, map[manifest.Key]*state.Record) error, report func(error)) *keeper {
	k := &keeper{
		save: save, report: report, delay: delay, kick: make(chan struct{}, 1),
		holders: map[manifest.Key]*worker{}, orphans: map[manifest.Key]orphan{}, orphanOf: map[state.Target]manifest.Key{}, unsaved: map[manifest.Key]unsaved{},
	}
	for _, record := range records {
		k.addOrphan(record, unclaimedLife)
	}
	return k
}

// hold gives a key's record, which is zero if there is none, to the worker that create makes of it.
func (k *keeper) hold(key manifest.Key, create func(state.Record) *worker) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holders[key] = create(k.takeOrphan(key))
	return k.holders[key]
}

// release keeps a worker's record as it is now, whatever the worker goes on to do.
func (k *keeper) release(w *worker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.holders, w.key)
	k.addOrphan(w.record(), removedLife)
}

// inherit takes the record that a removed policy left for the worker's target.
func (k *keeper) inherit(w *worker, target state.Target) (record state.Record, found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	key, found := k.orphanOf[target]
	if !found || k.holders[w.key] != w {
		return state.Record{}, false
	}
	// The old record goes well after the new one has been stored, so that a crash in between loses neither.
	k.schedule(key, time.Now().Add(k.delay+saveTimeout))
	return k.takeOrphan(key), true
}

func (k *keeper) addOrphan(record state.Record, life time.Duration) {
	k.orphans[record.Key()] = orphan{record, time.Now().Add(life)}
	if other, taken := k.orphanOf[record.Target]; !taken || record.Time.After(k.orphans[other].record.Time) {
		k.orphanOf[record.Target] = record.Key()
	}
}

func (k *keeper) takeOrphan(key manifest.Key) state.Record {
	record := k.orphans[key].record
	delete(k.orphans, key)
	if k.orphanOf[record.Target] == key {
		delete(k.orphanOf, record.Target)
	}
	return record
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

func (k *keeper) expireOrphans() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, o := range k.orphans {
		if time.Now().After(o.expires) {
			k.takeOrphan(key)
			k.schedule(key, time.Now())
		}
	}
}
