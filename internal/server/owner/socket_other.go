//go:build !linux

package owner

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// socketName is not under $TMPDIR, which differs between the agent's user and root.
func socketName(address string) string { return "/tmp/hpad-" + address + ".sock" }

func listen(name string) (*net.UnixListener, error) {
	// This agent holds the TCP address, so a file of this name is left from one that was killed.
	_ = os.Remove(name)
	return net.ListenUnix("unix", &net.UnixAddr{Name: name})
}

func socketPeerUID(fd int) (int, error) {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
