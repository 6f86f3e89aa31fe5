// Package state is what an agent remembers of each policy across a restart or a takeover.
package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"hpad/internal/metric/sizing"
	"hpad/internal/policy/manifest"
	"hpad/scaler"
)

// Version is that of the stored format, the scaler's history included.
// A field may be added under the same version, if an older release does no harm by dropping it.
const Version = 1

// Record is all that is stored of one policy.
type Record struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Progress
	// Since is when an agent first took the policy on.
	Since time.Time `json:"since"`
	Pause *Pause    `json:"pause,omitempty"`
	// Ordered is when an operator last paused or resumed the target. It decides between two records of one.
	Ordered time.Time `json:"ordered,omitzero"`
	Events  []Event   `json:"events,omitempty"`
}

// Key names the record's policy.
func (r Record) Key() manifest.Key { return manifest.Key{Namespace: r.Namespace, Name: r.Name} }

// Progress is what a policy's syncs have learned of one target.
type Progress struct {
	Target Target `json:"target,omitzero"`
	// Time is that of the last sync, by the clock that the other times here are on.
	Time    time.Time      `json:"time,omitzero"`
	History scaler.History `json:"history"`
	// Count is what that sync left the target at.
	Count     *int      `json:"count,omitempty"`
	LastScale time.Time `json:"lastScale,omitzero"`
	Baseline  Baseline  `json:"baseline,omitzero"`
	// Held is set while `hpad deploy` runs.
	Held bool `json:"held,omitempty"`
	// Intents are the writes that may have been sent, and have not been seen to land or fail. All are for one version.
	Intents  []Intent         `json:"intents,omitempty"`
	Removals []PendingRemoval `json:"departures,omitempty"`
	// Usage changes at each sync, and is stored only about once an hour.
	Usage sizing.History `json:"usage,omitempty"`
}

// Baseline is the count to go back to if a deploy resets it: the last that the target was written to, or at rest at.
type Baseline struct {
	Count int `json:"count"`
	// Seen is when the target last had it or, once it is Awaited, when the restore could first be tried.
	Seen time.Time `json:"seen,omitzero"`
	// Awaited is set once a reset has been noticed, until the count is restored.
	Awaited bool `json:"awaited,omitempty"`
	// Reached is the count of a restore that got only part of the way.
	Reached int `json:"reached,omitempty"`
}

// Intent is a write, stored before it is sent.
type Intent struct {
	scaler.Write
	// Version is the target's. The write can land only while that holds.
	Version string `json:"version"`
}

// PendingRemoval is a replica that a driver has begun to stop, where the backend would not tell that from a crash.
type PendingRemoval struct {
	ID string `json:"id"`
	// Started ends the removal if someone starts the replica again.
	Started time.Time `json:"started"`
	// Kept is set for a replica that stays, stopped, for a workload at zero to come back from.
	Kept bool `json:"kept,omitempty"`
	// Dismissed is when a person was seen to have stopped the whole workload. Such a removal has no ID.
	Dismissed time.Time `json:"dismissed,omitzero"`
}

// Event is one of a policy's recent events.
type Event struct {
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

const (
	// maxEncodedSize fits a Nomad variable's 64 KiB, in base64.
	maxEncodedSize = 45 << 10
	maxDecodedSize = 16 << 20
)

// A compressor is a megabyte of tables.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Encode returns the record as gzipped JSON, whose checksum also shows damage. To fit, it drops old events, and then the usage.
func (r Record) Encode() ([]byte, error) {
	compressor, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	for ; ; r.Events = r.Events[(len(r.Events)+1)/2:] {
		var encoded bytes.Buffer
		compressor.Reset(&encoded)
		if err := json.NewEncoder(compressor).Encode(r); err != nil {
			return nil, err
		}
		if err := compressor.Close(); err != nil || encoded.Len() <= maxEncodedSize || len(r.Events)+len(r.Usage) == 0 {
			return encoded.Bytes(), err
		}
		if len(r.Events) == 0 {
			r.Usage = nil
		}
	}
}

// Decode reads what Encode wrote.
func Decode(encoded []byte) (Record, error) {
	reader, err := gzip.NewReader(bytes.NewReader(encoded))
	if err != nil {
		return Record{}, fmt.Errorf("a record is not readable: %w", err)
	}
	var record Record
	text, err := io.ReadAll(io.LimitReader(reader, maxDecodedSize))
	if err == nil {
		err = json.Unmarshal(text, &record)
	}
	if err != nil {
		return Record{}, fmt.Errorf("a record is not readable: %w", err)
	}
	return record, nil
}
