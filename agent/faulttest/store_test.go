package faulttest

import (
	"context"
	"errors"
	"maps"
	"time"

	"hpad/internal/policy/manifest"
	"hpad/internal/state"
)

// variable is one stored record. As in Nomad, a write names the index that it replaces.
type variable struct {
	// encoded is nil once the record is deleted.
	encoded []byte
	index   int
}

// lock is the backend's side of the lease.
type lock struct {
	holder  *process
	expires time.Time
}

func (l lock) isAnothers(p *process) bool { return l.holder != p && time.Now().Before(l.expires) }

func (*process) Name() string { return "the store" }

func (p *process) Load(ctx context.Context) (stored state.Stored, err error) {
	var records map[manifest.Key]variable
	if err := p.send(ctx, loading, func(bool) error { records = maps.Clone(p.records); return nil }); err != nil {
		return stored, err
	}
	indexes := map[manifest.Key]int{}
	for key, v := range records {
		indexes[key] = v.index
		if v.encoded == nil {
			continue
		}
		record, err := state.Decode(v.encoded)
		if err != nil {
			return stored, err
		}
		stored.Records = append(stored.Records, record)
	}
	p.locked(func() {
		p.tell("machine %d takes over", p.machine)
		p.tally["takeovers"]++
		p.loaded, p.indexes = time.Now(), indexes
	})
	return stored, nil
}

func (p *process) Save(ctx context.Context, records map[manifest.Key]*state.Record) error {
	writes := map[manifest.Key]variable{}
	for key, record := range records {
		if record == nil {
			writes[key] = variable{index: p.indexes[key]}
			continue
		}
		encoded, err := record.Encode()
		if err != nil {
			return err
		}
		writes[key] = variable{encoded, p.indexes[key]}
	}
	p.locked(func() { p.saveBegan = time.Now() })
	left, conflict := map[manifest.Key]int{}, false
	err := p.send(ctx, saving, func(bool) error {
		for key, write := range writes {
			if write.index == p.records[key].index {
				p.records[key] = variable{write.encoded, write.index + 1}
			} else {
				conflict = true
			}
			left[key] = p.records[key].index
		}
		return nil
	})
	if err == nil {
		if maps.Copy(p.indexes, left); conflict {
			err = errors.New("a record has changed")
		}
	}
	p.locked(func() {
		if p.saveBegan = (time.Time{}); err != nil {
			p.saveFailed = time.Now()
		}
	})
	return err
}

// cannotSave reports whether a save has just failed, or is hanging.
func (p *process) cannotSave() bool {
	return time.Since(p.saveFailed) < 4*time.Second || !p.saveBegan.IsZero() && time.Since(p.saveBegan) > 2*latency
}

func (p *process) Acquire(ctx context.Context) error {
	err := p.send(ctx, leasing, func(bool) error {
		if p.lock.isAnothers(p) {
			return state.ErrTaken
		}
		p.lock = lock{p, time.Now().Add(p.lockLife)}
		return nil
	})
	if errors.Is(err, state.ErrTaken) {
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
	return err
}

func (p *process) Renew(ctx context.Context) error {
	return p.ifHolder(ctx, func() { p.lock.expires = time.Now().Add(p.lockLife) })
}

func (p *process) Release(ctx context.Context) error {
	return p.ifHolder(ctx, func() { p.lock = lock{} })
}

func (p *process) ifHolder(ctx context.Context, change func()) error {
	return p.send(ctx, leasing, func(bool) error {
		if p.lock.holder != p || time.Now().After(p.lock.expires) {
			return state.ErrTaken
		}
		change()
		return nil
	})
}
