// Package redis reads how much work a queue in Redis holds, waiting and in progress together.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"hpad/internal/policy/manifest"
	"hpad/scaler"
	"hpad/sources"
	"hpad/sources/redis/client"
)

// shownKeys keeps a pattern's matches from filling the status.
const shownKeys = 10

type source struct {
	server *client.Server
	keys   []string
	group  string

	mu    sync.Mutex
	hints map[string]hint
}

// New returns the source for one metric. If the metric lists no keys, its name is the key.
func New(server *client.Server, id manifest.Identifier) sources.Source {
	if len(id.Keys) == 0 {
		id.Keys = []string{id.Name}
	}
	server.Patterns.Note(id.Keys, nil) // so that no other metric suggests these keys as the fix for a typo
	return &source{server: server, keys: id.Keys, group: id.Group, hints: map[string]hint{}}
}

func (s *source) Read(ctx context.Context, _ sources.Request) (scaler.Reading, error) {
	sizes, doubt, err := s.server.Sizes(ctx, s.keys, s.group)
	if err != nil {
		return scaler.Reading{}, fmt.Errorf("redis: %w", err)
	}
	var jobs int64
	var parts []string
	var hasStream bool
	for _, size := range sizes {
		if err := s.check(size); err != nil {
			return scaler.Reading{}, err
		}
		jobs += size.Jobs
		hasStream = hasStream || size.Type == client.Stream
		doubt = cmp.Or(doubt, size.Doubt)
		if len(parts) < shownKeys {
			parts = append(parts, fmt.Sprintf("%.200q (%s) %d", size.Key, size.Type, size.Jobs))
		}
	}
	reading := scaler.Reading{Doubt: doubt}
	if unseen := s.server.Patterns.Note(s.keys, sizes); unseen != nil {
		warning, doubt := s.explainUnseen(ctx, unseen)
		reading.Warning = warning
		reading.Doubt = cmp.Or(reading.Doubt, doubt)
	}
	// Redis removes a list, set or hash once it is empty, so those are 0 while missing. It keeps an empty stream.
	switch {
	case s.group != "" && !hasStream && reading.Doubt != "":
		return reading, errors.New(reading.Doubt)
	case s.group != "" && !hasStream:
		return reading, fmt.Errorf("%w: none of the keys %q is a stream", sources.ErrEmpty, s.keys)
	}
	reading.Value = new(scaler.Milli(jobs * 1000))
	reading.Query = "redis: " + strings.Join(parts, ", ")
	return reading, nil
}

func (s *source) check(size client.Size) error {
	switch {
	case size.Jobs >= 0:
		return nil
	case size.Type != client.Stream:
		return fmt.Errorf("the key %.200q is a %s, and only lists, sets, sorted sets, hashes and streams are counted", size.Key, size.Type)
	case s.group == "":
		return fmt.Errorf("the key %.200q is a stream: name its consumer group in the metric's group", size.Key)
	}
	return fmt.Errorf("the stream %.200q has no consumer group %q: XINFO GROUPS lists those that it has", size.Key, s.group)
}
