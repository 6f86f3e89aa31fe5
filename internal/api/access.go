package api

import (
	"net"
	"net/netip"

	"hpad/internal/secret"
	"hpad/internal/tree"
)

// Access is the agent's settings for who may reach it, and how.
type Access struct {
	Token     string `json:"token"`
	TokenFile string `json:"token_file"`
	// AllowAnonymous lets an agent that has no token listen beyond loopback. It does not switch a token off.
	AllowAnonymous bool `json:"allow_anonymous"`
	TLS            TLS  `json:"tls"`
}

// Secret returns the token that clients must show, which may be unset.
func (a Access) Secret() secret.Token { return secret.Token{Value: a.Token, File: a.TokenFile} }

// CheckAccess reports the mistakes in the settings, for an agent that listens at an address. It reads no file.
func (a Access) CheckAccess(d *tree.Decoder, listen string) {
	a.Secret().Check(d, "")
	a.TLS.check(d, "tls")
	if host, _, err := net.SplitHostPort(listen); err == nil && !isLoopback(host) && !a.Secret().IsSet() && !a.AllowAnonymous {
		d.Errorf("listen", "whoever can reach %s could pause policies and set counts: set HPAD_TOKEN or token_file, or accept that with --allow-anonymous (allow_anonymous in the config)", listen)
	}
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost"
}
