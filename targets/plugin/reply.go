package plugin

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hpad/internal/text"
	"hpad/internal/trace"
	"hpad/scaler"
	"hpad/targets"
)

// These limits bound a reply, since its parts go into the status, the traces and the state.
const (
	maxCount = 100_000
	// maxName is the most bytes of an id, an address or any other name.
	maxName = 300
	// maxParts is the most addresses or containers of one replica, and the most resources of one container.
	maxParts = 64
)

// observation is the reply to observe.
type observation struct {
	Count    *int        `json:"count"`
	Version  string      `json:"version"`
	Replicas replicaList `json:"replicas"`
	// UnreadyFirst is the plugin's promise that a scale-down removes no ready replica while it keeps another.
	UnreadyFirst bool `json:"unreadyFirst"`
}

func (o observation) check() error {
	if o.Count == nil || *o.Count < 0 || *o.Count > maxCount {
		return fmt.Errorf(`its reply needs a count from 0 to %d, as in {"count": 2}`, maxCount)
	}
	return nil
}

// unsafe returns the counts at which the plugin might remove a ready replica and keep one that is not, or nil.
func (o observation) unsafe() *targets.Unsafe {
	var ready, unready []string
	for _, r := range o.Replicas {
		switch {
		case r.State == scaler.Running && r.Ready:
			ready = append(ready, r.ID)
		case r.State != scaler.Stopping:
			unready = append(unready, r.ID)
		}
	}
	if o.UnreadyFirst || len(ready) == 0 || len(unready) == 0 {
		return nil
	}
	return &targets.Unsafe{Min: 1, Max: min(len(ready)+len(unready), *o.Count) - 1, Why: fmt.Sprintf(
		`the plugin might remove a ready replica and keep %.100s, which is not: have it remove unready ones first, and reply with "unreadyFirst": true`, unready[0])}
}

// version includes the count, so that a write is checked for conflicts even if the plugin has no version
// of its own. The agent stores it, so a long version is replaced by its hash.
func (o observation) version() string {
	if len(o.Version) > maxName {
		return fmt.Sprintf("%d/%x", *o.Count, sha256.Sum256([]byte(o.Version)))
	}
	return fmt.Sprint(*o.Count, "/", o.Version)
}

// replicaList is nil if the plugin lists no replicas.
type replicaList []replica

// UnmarshalJSON stops at the first replica that is wrong. Decoded whole, 4 MiB of empty objects would take hundreds of MiB.
func (l *replicaList) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	switch start, err := decoder.Token(); {
	case err != nil, start == nil:
		return err
	case start != json.Delim('['):
		return errors.New("the replicas must be a list")
	}
	*l = replicaList{}
	listed := map[string]bool{}
	for decoder.More() {
		var r replica
		if err := decoder.Decode(&r); err != nil {
			return err
		}
		if err := r.check(); err != nil {
			return fmt.Errorf("the replica %.100q %w", r.ID, err)
		}
		if listed[r.ID] {
			return fmt.Errorf("the replica %.100q is listed twice", r.ID)
		}
		listed[r.ID] = true
		*l = append(*l, r)
	}
	return nil
}

type replica struct {
	trace.Replica
	Addresses []string `json:"addresses"`
}

func (r replica) check() error {
	if r.ID == "" || !slices.Contains([]scaler.ReplicaState{scaler.Pending, scaler.Running, scaler.Stopping, scaler.Failed}, r.State) {
		return errors.New("needs an id, and a state of pending, running, stopping or failed")
	}
	parts := max(len(r.Addresses), len(r.Requests))
	names := slices.Concat([]string{r.ID}, r.Addresses, slices.Collect(maps.Keys(r.Requests)))
	for _, resources := range r.Requests {
		parts = max(parts, len(resources))
		for resource := range resources {
			names = append(names, string(resource))
		}
	}
	switch {
	case parts > maxParts:
		return fmt.Errorf("has more than %d addresses, containers or resources", maxParts)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName }):
		return fmt.Errorf("has an id, address, container or resource of more than %d bytes", maxName)
	}
	return nil
}

func (r replica) decode() scaler.Replica {
	decoded := r.Decode()
	decoded.Name = text.Clip(r.Name, maxName)
	decoded.Addresses = r.Addresses
	return decoded
}
