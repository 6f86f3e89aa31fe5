package history

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// blockSize is the unit in which most file systems give out space.
	blockSize = 4096
	// The history leaves this much of the disk, or a twentieth of a small one, to the state file. Without its state, the agent cannot scale down.
	diskReserve = 64 << 20
	// Tidying starts at the first share of max_size and ends at the second, so that it is done before the limit is reached, and rarely.
	tidyAtPercent, tidyToPercent = 90, 80
)

// reserve counts bytes that are about to be written, or says why they must not be.
func (s *Store) reserve(bytes int64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.root, &disk); err != nil {
		return &os.PathError{Op: "statfs", Path: s.root, Err: err}
	}
	free := int64(disk.Bavail) * int64(disk.Bsize)  //nolint:unconvert // the type differs on macOS
	total := int64(disk.Blocks) * int64(disk.Bsize) //nolint:unconvert // as above
	if total > 0 && free-bytes < min(diskReserve, total/20) {
		return fmt.Errorf("the disk of %s is nearly full, and what is left is kept for the state: free some space", s.root)
	}
	size := s.size.Add(bytes)
	if size > s.percentOfLimit(tidyAtPercent) {
		s.askForTidying()
	}
	if size > s.settings.maxBytes() {
		s.size.Add(-bytes)
		return fmt.Errorf("the syncs come faster than history.max_size of %s can make room: raise it", s.settings.MaxSize)
	}
	return nil
}

func (s *Store) percentOfLimit(percent int64) int64 { return s.settings.maxBytes() / 100 * percent }

// usage is what the segments of all targets take of the disk, by the end of their spans.
type usage map[time.Time]int64

// measure finds the usage, and returns it with the total that includes the folders.
func (s *Store) measure() (used usage, total int64, err error) {
	used = usage{}
	counted := s.size.Load()
	err = s.eachFolder(func(_ string, segments []segment) error {
		total += blockSize
		for _, segment := range segments {
			size := segment.size()
			used[segment.end()] += size
			total += size
		}
		return nil
	})
	// What was written in the meantime stays counted, and may be counted twice until the next tidying.
	s.size.Add(total - counted)
	return used, total, err
}

// cutoff returns the time up to which segments must go, oldest first, to free some bytes.
func (u usage) cutoff(bytes int64) (end time.Time) {
	for _, end = range slices.SortedFunc(maps.Keys(u), time.Time.Compare) {
		if bytes -= u[end]; bytes <= 0 {
			break
		}
	}
	return end
}
