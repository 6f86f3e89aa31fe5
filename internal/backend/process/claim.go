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

// claimIndex waits until no copy with the index is left from an agent that was killed, and returns a locked file.
// Each guard inherits that file, so the lock outlasts the agent for as long as the copy does.
//
// It returns nil if there is no lock to be had, and the copy then starts all the same:
// the folder may be read-only, or a second agent may run the same block.
func (p *Pool) claimIndex(ctx context.Context, index int) *os.File {
	dir, _ := filepath.Abs(p.Config.Dir) // without a working directory, the name alone tells blocks apart
	name := fmt.Sprintf("hpad-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(filepath.Join(dir, p.ReplicaID(index)))))
	claim, err := os.OpenFile(filepath.Join(os.TempDir(), name), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.Config.StopTimeout+guardLag)
	defer cancel()
	for {
		err := unix.Flock(int(claim.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return claim
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || ctx.Err() != nil {
			_ = claim.Close()
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// releaseIndex takes what claimIndex returned. A file that stays behind does no harm.
func releaseIndex(claim *os.File) {
	if claim != nil {
		_ = os.Remove(claim.Name())
		_ = claim.Close()
	}
}
