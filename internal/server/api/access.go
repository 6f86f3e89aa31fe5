package api

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"hpad/internal/secret"
	"hpad/internal/tree"
)

// Access is the agent's settings for who may reach it, and how.
type Access struct {
	// Token allows everything. Without one, only the agent's own user and root may change anything.
	Token     string `json:"token"`
	TokenFile string `json:"token_file"`
	// ReadToken allows no change.
	ReadToken     string `json:"read_token"`
	ReadTokenFile string `json:"read_token_file"`
	// AllowAnonymous lets everyone do everything, even from other hosts. A token that is set is still required.
	AllowAnonymous bool `json:"allow_anonymous"`
	TLS            TLS  `json:"tls"`
}

func (a Access) fullToken() secret.Token { return secret.Token{Value: a.Token, File: a.TokenFile} }

func (a Access) readToken() secret.Token {
	return secret.Token{Value: a.ReadToken, File: a.ReadTokenFile}
}

// ownerOnly reports whether only the agent's own user and root may make changes.
func (a Access) ownerOnly() bool { return !a.fullToken().IsSet() && !a.AllowAnonymous }

// openToRead reports whether reading needs no token.
func (a Access) openToRead() bool { return !a.fullToken().IsSet() && !a.readToken().IsSet() }

// CheckAccess reports the mistakes in the settings, for an agent that listens at an address. It reads no file.
func (a Access) CheckAccess(d *tree.Decoder, listen string) {
	a.fullToken().Check(d, "")
	a.readToken().CheckAs(d, "", "read_token")
	a.TLS.check(d, "tls")
	if host, _, err := net.SplitHostPort(listen); err == nil && !isLoopback(host) && a.ownerOnly() {
		if a.readToken().IsSet() {
			d.Errorf("listen", "beyond loopback, the read-only token is not enough: set HPAD_TOKEN or token_file too, for those who may pause policies")
		} else {
			d.Errorf("listen", "whoever can reach %s could pause policies and set counts: set HPAD_TOKEN or token_file, or accept that with --allow-anonymous (allow_anonymous in the config)", listen)
		}
	}
	if a.AllowAnonymous && a.readToken().IsSet() && !a.fullToken().IsSet() {
		d.Errorf("allow_anonymous", "lets everyone change everything, so the read-only token would limit nobody: set HPAD_TOKEN or token_file too, or keep one of the two")
	}
}

// checkTokens reads each token once, so that a mistake stops the start.
func (a Access) checkTokens() error {
	var full, read string
	var err error
	if a.fullToken().IsSet() {
		if full, err = a.fullToken().Read(); err != nil {
			return err
		}
	}
	if a.readToken().IsSet() {
		if read, err = a.readToken().Read(); err != nil {
			return fmt.Errorf("read_token: %w", err)
		}
		if read == full {
			return errors.New("read_token is the same as token: give each its own value")
		}
	}
	return nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost"
}
