package history

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	hourLayout = "2006-01-02T15"
	dayLayout  = time.DateOnly
	// A segment is open while lines are appended to it, and closed once it is compressed.
	openSuffix   = ".jsonl"
	closedSuffix = ".jsonl.gz"
	// maxSegmentSize is many times an hour of syncs at the shortest period. It only stops a damaged file from filling the memory.
	maxSegmentSize = 128 << 20
)

// span is the hour or the day that a segment covers, in UTC.
type span struct {
	start  time.Time
	length time.Duration
}

func spanAt(at time.Time, length time.Duration) span { return span{at.UTC().Truncate(length), length} }

func (s span) end() time.Time { return s.start.Add(s.length) }

func (s span) String() string {
	if s.length == day {
		return s.start.Format(dayLayout)
	}
	return s.start.Format(hourLayout)
}

// parseSpan reads what String wrote.
func parseSpan(name string) (span, bool) {
	if start, err := time.Parse(dayLayout, name); err == nil {
		return span{start, day}, true
	}
	start, err := time.Parse(hourLayout, name)
	return span{start, time.Hour}, err == nil
}

// segment is what one target has of one span: an open file, a closed one, or both.
type segment struct {
	dir string
	span
}

func (s segment) openPath() string   { return filepath.Join(s.dir, s.String()+openSuffix) }
func (s segment) closedPath() string { return filepath.Join(s.dir, s.String()+closedSuffix) }

// listSegments returns a target's segments by their start, with a day before its own hours.
func listSegments(dir string) (segments []segment, err error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), ".")
		if found, ok := parseSpan(name); ok {
			segments = append(segments, segment{dir, found})
		}
	}
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Or(a.start.Compare(b.start), cmp.Compare(b.length, a.length)) })
	return slices.Compact(segments), err
}

func (s segment) isOpen() bool {
	_, err := os.Stat(s.openPath())
	return err == nil
}

// lines returns the lines of both files.
func (s segment) lines() ([][]byte, error) {
	closed, closedErr := readIfExists(s.closedPath())
	open, openErr := readIfExists(s.openPath())
	return splitLines(decompress(closed), open), errors.Join(closedErr, openErr)
}

func readIfExists(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// splitLines returns each distinct line once, in no useful order.
func splitLines(texts ...[]byte) (lines [][]byte) {
	for _, text := range texts {
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			if len(line) > 0 {
				lines = append(lines, line)
			}
		}
	}
	slices.SortFunc(lines, bytes.Compare)
	return slices.CompactFunc(lines, bytes.Equal)
}

// decompress returns as much as a file that was cut short still has. After any other damage it returns nothing,
// because a changed byte can make a wrong number.
func decompress(compressed []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxSegmentSize))
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return text
}

func compress(lines [][]byte) []byte {
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	for _, line := range lines {
		_, _ = compressor.Write(line) // a buffer cannot fail
		_, _ = compressor.Write([]byte("\n"))
	}
	_ = compressor.Close()
	return compressed.Bytes()
}

// merge adds the lines of a text to a segment, and closes it. A crash leaves the segment as it was, or with all of them.
func (s segment) merge(text []byte) error {
	lines, err := s.lines()
	if err != nil {
		return err
	}
	if err := replaceFile(s.closedPath(), compress(splitLines(append(lines, text)...))); err != nil {
		return err
	}
	return removeIfExists(s.openPath())
}

func replaceFile(path string, data []byte) error {
	// One name serves the whole folder, so a crash leaves at most one such file behind.
	temporary := filepath.Join(filepath.Dir(path), "next.tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return os.Rename(temporary, path)
}

func (s segment) remove() error {
	return errors.Join(removeIfExists(s.openPath()), removeIfExists(s.closedPath()))
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// size returns what the segment takes of the disk, in whole blocks.
func (s segment) size() (size int64) {
	for _, path := range []string{s.openPath(), s.closedPath()} {
		if info, err := os.Stat(path); err == nil {
			size += (info.Size() + blockSize - 1) / blockSize * blockSize
		}
	}
	return size
}
