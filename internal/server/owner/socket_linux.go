package owner

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// socketName returns an abstract socket name. Every process that shares the loopback address can reach it, even from
// a sandboxed file system, and it disappears when the agent exits.
func socketName(address string) string { return "@hpad/" + address }

func listen(name string) (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Name: name})
}

func socketPeerUID(fd int) (int, error) {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	if isUnmapped(int(peer.Uid)) {
		return 0, errors.New("the caller may be from outside the agent's user namespace")
	}
	return int(peer.Uid), nil
}

// isUnmapped reports whether the ID may stand for any user. Inside a user namespace, Linux shows every
// user from outside under one ID, normally that of nobody, and the agent may run as that too.
func isUnmapped(uid int) bool {
	overflow, err := os.ReadFile("/proc/sys/kernel/overflowuid")
	if err != nil {
		overflow = []byte("65534")
	}
	if strconv.Itoa(uid) != strings.TrimSpace(string(overflow)) {
		return false
	}
	// Only a namespace that maps all IDs leaves no user outside.
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return !slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
}
