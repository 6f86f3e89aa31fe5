package history

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// Heartbeat is the longest time between two chunks of an export that has caught up.
	Heartbeat = 5 * time.Second
	// maxWaitingChunks is how far a follower may fall behind before it has to start again.
	maxWaitingChunks = 4096
)

var errFollowerBehind = errors.New("the standby reads too slowly")

// Chunk is a piece of one agent's history on its way to another. It has one of Line, Closed and Complete.
type Chunk struct {
	Folder  string `json:"folder,omitempty"`
	Segment string `json:"segment,omitempty"`
	// Line is one new entry.
	Line []byte `json:"line,omitempty"`
	// Closed is a whole segment, compressed.
	Closed []byte `json:"closed,omitempty"`
	// Complete says that all which was stored before this time has been sent.
	Complete time.Time `json:"complete,omitzero"`
}

// followers has a channel for each export under way.
type followers struct {
	mu       sync.Mutex
	channels map[chan Chunk]bool
}

func (f *followers) add() chan Chunk {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.channels == nil {
		f.channels = map[chan Chunk]bool{}
	}
	chunks := make(chan Chunk, maxWaitingChunks)
	f.channels[chunks] = true
	return chunks
}

func (f *followers) remove(chunks chan Chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.channels, chunks)
}

// has is false once a follower has fallen behind.
func (f *followers) has(chunks chan Chunk) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.channels[chunks]
}

// send never waits. It closes the channel of a follower that has fallen behind.
func (f *followers) send(chunk Chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for chunks := range f.channels {
		select {
		case chunks <- chunk:
		default:
			delete(f.channels, chunks)
			close(chunks)
		}
	}
}

// Export sends each segment that ends after since, and each entry as it is added, until ctx ends or send fails.
func (s *Store) Export(ctx context.Context, since time.Time, send func(Chunk) error) error {
	added := s.followers.add()
	defer s.followers.remove(added)
	folders, err := s.folders()
	if err != nil {
		return err
	}
	for _, folder := range folders {
		// New entries go between the folders, so that a long export does not leave them waiting.
		if err := errors.Join(s.exportFolder(folder, since, send), sendWaiting(added, send), ctx.Err()); err != nil {
			return err
		}
	}
	heartbeat := time.NewTimer(0)
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case chunk, isOpen := <-added:
			if !isOpen {
				return errFollowerBehind
			}
			err = send(chunk)
		case now := <-heartbeat.C:
			heartbeat.Reset(Heartbeat)
			if err := sendWaiting(added, send); err != nil {
				return err
			}
			// A follower that is told that it has all will not ask again for what was dropped.
			if !s.followers.has(added) {
				return errFollowerBehind
			}
			err = send(Chunk{Complete: now})
		}
	}
	return err
}

func sendWaiting(added <-chan Chunk, send func(Chunk) error) error {
	for range len(added) {
		if err := send(<-added); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) exportFolder(folder string, since time.Time, send func(Chunk) error) error {
	chunks, err := s.chunksOf(folder, since)
	if err != nil {
		return err
	}
	// The lock is no longer held, so a slow follower delays nothing else.
	for _, chunk := range chunks {
		if err := send(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) chunksOf(folder string, since time.Time) (chunks []Chunk, err error) {
	dir, unlock := s.lock(folder)
	defer unlock()
	segments, err := listSegments(dir)
	if err != nil {
		return nil, err
	}
	for _, segment := range segments {
		if !segment.end().After(since) {
			continue
		}
		closed, err := segment.compressed()
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, Chunk{Folder: folder, Segment: segment.String(), Closed: closed})
	}
	return chunks, nil
}

// compressed returns all of a segment as its closed file would have it.
func (s segment) compressed() ([]byte, error) {
	if !s.isOpen() {
		return readIfExists(s.closedPath())
	}
	lines, err := s.lines()
	return compress(lines), err
}

// Import adds a chunk of another agent's export. Importing one twice does no harm.
func (s *Store) Import(chunk Chunk) error {
	name, err := hex.DecodeString(chunk.Folder)
	span, isSpan := parseSpan(chunk.Segment)
	if err != nil || len(name) != folderNameBytes || !isSpan {
		return fmt.Errorf("%.40q is no segment of a history", chunk.Folder+"/"+chunk.Segment)
	}
	if time.Since(span.end()) > time.Duration(s.settings.Retention) {
		return nil
	}
	dir, unlock := s.lock(chunk.Folder)
	defer unlock()
	to := segment{dir, span}
	if chunk.Line != nil {
		return s.append(to, chunk.Line)
	}
	own, err := readIfExists(to.closedPath())
	if err != nil || bytes.Equal(own, chunk.Closed) {
		return err
	}
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	if err := s.reserve(int64(len(chunk.Closed)) + 2*blockSize); err != nil {
		return err
	}
	return to.merge(decompress(chunk.Closed))
}
