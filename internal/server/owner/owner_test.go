package owner

import (
	"errors"
	"net"
	"testing"
)

// takeAddress holds a TCP address as an agent does, so that no other test's socket has its name.
func takeAddress(t *testing.T) (address, port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return listener.Addr().String(), port
}

func TestEachRunHasItsOwnToken(t *testing.T) {
	address, port := takeAddress(t)
	last := ""
	for range 2 {
		socket, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		if grant, err := Ask(t.Context(), "localhost", port); grant != socket.Grant || grant.Token == last {
			t.Errorf("got %+v and %v, after the token %q", grant, err, last)
		}
		if _, err := Ask(t.Context(), "agent.example", port); !errors.Is(err, ErrNoSocket) {
			t.Errorf("for the same port of another host: got %v", err)
		}
		last = socket.Token
		_ = socket.Close()
		if _, err := Ask(t.Context(), "localhost", port); !errors.Is(err, ErrNoSocket) {
			t.Errorf("after the close: got %v", err)
		}
	}
}

func TestTheTokenOfAnotherAddressIsNotTaken(t *testing.T) {
	address, port := takeAddress(t)
	other, _ := takeAddress(t)
	listener, err := listen(socketName(address))
	if err != nil {
		t.Fatal(err)
	}
	socket := &Socket{Grant: Grant{Address: other, Token: "s3cret"}, listener: listener}
	defer socket.Close()
	go socket.serve()
	if grant, err := Ask(t.Context(), "127.0.0.1", port); err == nil || grant.Token != "" {
		t.Errorf("got %+v and %v", grant, err)
	}
}
