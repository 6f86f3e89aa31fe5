// Package owner lets an agent that has no token tell its own user and root from the other users of its host.
//
// The agent makes up a token for each of the two at each start, and hands them out on a Unix socket, where the kernel says who is calling.
// The socket is named after the agent's address, so a command finds it with no file, home folder or setting.
//
// Looking up who owns the other end of a TCP connection would need no token. But then a proxy that runs as root
// would lend its rights to everyone who can reach it.
package owner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"strconv"
	"time"
)

const (
	timeout      = 10 * time.Second
	acceptRetry  = 100 * time.Millisecond
	maxGrantSize = 4 << 10
	rootUID      = 0
	rootName     = "root"
)

// Grant is what an agent tells a caller on its socket.
type Grant struct {
	// Address is the IP address and port of the agent's API. The token must be sent nowhere else.
	Address string `json:"address"`
	// Users names those who get the token, as in "root" or "the user hpad and root".
	Users string `json:"users"`
	// Token is empty for everyone else. User is the one whom it is for.
	Token string `json:"token,omitempty"`
	User  string `json:"user,omitempty"`
}

// Socket hands out one agent's tokens.
type Socket struct {
	// Grant is for the agent's own user. Root has another token, so that the agent can tell which of them calls.
	Grant
	Root     Grant
	listener *net.UnixListener
}

// Listen answers in the background until the socket is closed. The caller must already listen at the TCP address.
func Listen(address string) (*Socket, error) {
	listener, err := listen(socketName(address))
	if err != nil {
		return nil, fmt.Errorf("cannot open the socket on which the agent recognizes its own user: %w", err)
	}
	socket := &Socket{Grant: newGrant(address, ownName()), Root: newGrant(address, rootName), listener: listener}
	go socket.serve()
	return socket, nil
}

func newGrant(address, user string) Grant {
	return Grant{Address: address, Users: users(), Token: rand.Text(), User: user}
}

// Close stops handing out the tokens.
func (s *Socket) Close() error { return s.listener.Close() }

func (s *Socket) serve() {
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// The agent may be out of file descriptors for a moment.
			time.Sleep(acceptRetry)
		default:
			s.answer(conn)
		}
	}
}

// answer reads nothing and writes less than a socket's buffer holds, so one caller cannot block the next.
func (s *Socket) answer(conn *net.UnixConn) {
	defer conn.Close()
	grant := Grant{Address: s.Address, Users: s.Users}
	switch uid, err := peerUID(conn); {
	case err != nil:
	case uid == os.Geteuid():
		grant = s.Grant
	case uid == rootUID:
		grant = s.Root
	}
	_ = json.NewEncoder(conn).Encode(grant) // the caller has gone
}

func peerUID(conn *net.UnixConn) (uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) { uid, err = socketPeerUID(int(fd)) })
	return uid, errors.Join(controlErr, err)
}

func users() string {
	if os.Geteuid() == rootUID {
		return rootName
	}
	return "the user " + ownName() + " and root"
}

// ownName returns the name of the agent's user, or its ID if it has none.
func ownName() string {
	if os.Geteuid() == rootUID {
		return rootName
	}
	name := strconv.Itoa(os.Geteuid())
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return name
}

// ErrNoSocket means that the agent has a token of its own, lets everyone in, or does not run on this host.
var ErrNoSocket = errors.New("no agent on this host hands out an owner token for that address")

// Ask calls the socket of the agent whose API is at a host and port.
func Ask(ctx context.Context, host, port string) (Grant, error) {
	hosts := []string{host}
	if ip := net.ParseIP(host); host == "localhost" || ip.IsUnspecified() {
		hosts = []string{"127.0.0.1", "::1"}
	} else if !ip.IsLoopback() {
		return Grant{}, ErrNoSocket
	}
	for _, host := range hosts {
		if grant, err := ask(ctx, net.JoinHostPort(host, port)); !errors.Is(err, ErrNoSocket) {
			return grant, err
		}
	}
	return Grant{}, ErrNoSocket
}

func ask(ctx context.Context, address string) (Grant, error) {
	dialer := net.Dialer{Timeout: timeout}
	conn, err := dialer.DialContext(ctx, "unix", socketName(address))
	if err != nil {
		return Grant{}, fmt.Errorf("%w: %w", ErrNoSocket, err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout)) // it fails only on a closed connection
	var grant Grant
	if err := json.NewDecoder(io.LimitReader(conn, maxGrantSize)).Decode(&grant); err != nil {
		return Grant{}, fmt.Errorf("cannot read the owner token of the agent at %s: %w", address, err)
	}
	// Where the socket is a file, someone could link this name to another agent's socket, and so receive that agent's token.
	if grant.Address != address {
		return Grant{}, fmt.Errorf("the socket %s belongs to another agent", socketName(address))
	}
	return grant, nil
}
