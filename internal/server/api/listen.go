package api

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"hpad/internal/server/owner"
)

const (
	// A browser sends along the cookies of everything else on the host.
	maxHeaderSize = 64 << 10
	maxBodySize   = 4 << 10
	idleTimeout   = time.Minute
)

// Listen serves in the background until the returned server is closed. The server's Addr is the address that it bound.
// Listen fails if a token or a certificate cannot be read.
func (a Access) Listen(address string, routes Server, log hclog.Logger) (*http.Server, error) {
	if err := a.checkTokens(); err != nil {
		return nil, err
	}
	server := &http.Server{
		ErrorLog:       stdlog.New(serverLog{log}, "", 0),
		MaxHeaderBytes: maxHeaderSize,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   2 * timeout,
		IdleTimeout:    idleTimeout,
	}
	serve := server.Serve
	if a.TLS.IsOn() {
		pair := &keyPair{files: a.TLS, log: log}
		if _, err := pair.get(nil); err != nil {
			return nil, err
		}
		server.TLSConfig = &tls.Config{GetCertificate: pair.get}
		serve = func(listener net.Listener) error { return server.ServeTLS(listener, "", "") }
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	server.Addr = listener.Addr().String()
	routes.access = a
	if routes.Issuer != nil {
		routes.Issuer = &cachingIssuer{Issuer: routes.Issuer}
	}
	if a.ownerOnly() {
		socket, err := owner.Listen(server.Addr)
		if err != nil {
			_ = listener.Close() // nobody has been answered yet
			return nil, fmt.Errorf("%w; choose another address with --listen, or set a token", err)
		}
		routes.owner = socket.Grant
		routes.root = socket.Root
		listener = listenerWithSocket{listener, socket}
	}
	server.Handler = routes.handler()
	go func() {
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve the API", "detail", err)
		}
	}()
	return server, nil
}

// listenerWithSocket ends the owner's socket along with the API.
type listenerWithSocket struct {
	net.Listener
	socket *owner.Socket
}

// Close closes the socket first, so that the next agent to bind the address can also open the socket.
func (l listenerWithSocket) Close() error { return errors.Join(l.socket.Close(), l.Listener.Close()) }

// serverLog passes net/http's error lines to the agent's log.
type serverLog struct{ hclog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	level := hclog.Warn
	// Every TCP health check causes a handshake error, and anyone could fill the log with them.
	if bytes.Contains(line, []byte("TLS handshake error")) {
		level = hclog.Debug
	}
	l.Log(level, string(bytes.TrimSpace(line)))
	return len(line), nil
}
