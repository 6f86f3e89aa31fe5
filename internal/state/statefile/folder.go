package statefile

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// lockFolder makes a folder if need be, and takes it for this agent alone until the result is closed.
// A lock on the folder outlasts setting a file aside, and needs no room on the disk.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	if err := claim(folder); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func claim(folder *os.File) error {
	const mayWrite = 2
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another agent is using the state folder %s: stop it, or give this one its own --state-dir", folder.Name())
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
