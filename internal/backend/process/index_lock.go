package process

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// guardLag is how much longer than its stop timeout a guard may take, since it counts in whole seconds.
const guardLag = 3 * time.Second

// lockIndex waits until no replica with the index is left over from an agent that was killed, and returns a locked file. The
// replica's guard inherits the file, so the lock outlives the agent for as long as the replica does.
//
// It returns nil if it cannot get the lock, and the replica then starts anyway: the folder
// may be read-only, or a second agent may run the same block.
func (p *Pool) lockIndex(ctx context.Context, index int) *os.File {
	dir, _ := filepath.Abs(p.Config.Dir) // without a working directory, the name alone tells blocks apart
	name := fmt.Sprintf("hpad-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(filepath.Join(dir, p.ReplicaID(index)))))
	indexLock, err := os.OpenFile(filepath.Join(os.TempDir(), name), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.Config.StopTimeout+guardLag)
	defer cancel()
	for {
		err := unix.Flock(int(indexLock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return indexLock
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			_ = indexLock.Close()
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// unlockIndex takes the file that lockIndex returned. It ignores errors, since a file that stays behind does no harm.
func unlockIndex(indexLock *os.File) {
	if indexLock != nil {
		_ = os.Remove(indexLock.Name())
		_ = indexLock.Close()
	}
}
