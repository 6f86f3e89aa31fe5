package statefile

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// ErrInUse means that a folder is locked.
var ErrInUse = errors.New("another agent is using the state folder")

// LockFolder creates a folder if needed, and locks it until the result is closed.
// The lock is on the folder, because that survives renaming a file and needs no disk space.
func LockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	if err := lock(folder); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func lock(folder *os.File) error {
	const mayWrite = 2
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%w %s: stop it, or give this one its own --state-dir", ErrInUse, folder.Name())
	} else if err != nil {
		return fmt.Errorf("locking the state folder %s: %w", folder.Name(), err)
	}
	if err := syscall.Access(folder.Name(), mayWrite); err != nil {
		return fmt.Errorf("the state folder %s is not writable for this user: %w", folder.Name(), err)
	}
	return nil
}

// isInPlace reports whether an open folder is still the one that its name leads to.
func isInPlace(folder *os.File) bool {
	held, heldErr := folder.Stat()
	named, namedErr := os.Stat(folder.Name())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}
