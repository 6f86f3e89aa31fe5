package state

import (
	"path"
	"slices"
)

// A record is stored under its policy's name, but its progress and its pause belong to the target.
// This file has the rules for moving those from one record to another.

// detachedNamespace holds the records that no policy's name leads to. No policy can be in it.
const detachedNamespace = "~"

// WithLaterOrder returns the record with the other's pause or resume, if that is the later one.
// Where neither is, a pause wins.
func (r Record) WithLaterOrder(other Record) Record {
	if other.Ordered.After(r.Ordered) || (other.Ordered.Equal(r.Ordered) && r.Pause == nil) {
		r.Pause, r.Ordered = other.Pause, other.Ordered
	}
	return r
}

// Merged returns the record with all that another of the same target has that is newer.
func (r Record) Merged(other Record) Record {
	if other.Time.After(r.Time) {
		r.Progress = other.Progress
	}
	return r.WithLaterOrder(other)
}

// Detached returns the target's part of the record, under a name of the target's own.
func (r Record) Detached() Record {
	r.Namespace = detachedNamespace
	r.Name = path.Join(r.Target.Kind, r.Target.Namespace) + "/" + r.Target.Name
	r.Events = nil
	return r
}

// WithoutTarget returns the policy's part of the record.
func (r Record) WithoutTarget() Record {
	return Record{Namespace: r.Namespace, Name: r.Name, Since: r.Since, Events: r.Events}
}

// Lasts reports whether the record must outlive its policy, however long that is away. Without it, a paused
// target would be scaled, or one that hpad took to zero would never wake. A resume overrules older copies of its pause.
func (r Record) Lasts() bool {
	mayBeZero := slices.ContainsFunc(r.Intents, func(i Intent) bool { return i.To == 0 })
	return r.Pause != nil || !r.Ordered.IsZero() || r.History.ScaledToZero() || mayBeZero
}
