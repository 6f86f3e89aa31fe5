package docker

import (
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// endpoint is where an engine is.
type endpoint struct {
	// host is in the form of DOCKER_HOST.
	host string
	// certs is a folder of certificates, or "" for no TLS.
	certs string
	// sockets are tried instead of the default host, if no engine is configured.
	sockets []string
}

// Engine returns the address of the configured engine, or "" if the settings are not valid. It makes no request.
// If no engine is configured it returns the default address, whichever socket is found later. The state is keyed
// by this address, so it must not depend on which engine is up when the agent starts.
func (c Config) Engine() string {
	to, _ := c.endpoint()
	return to.host
}

func (e endpoint) isSSH() bool { return strings.HasPrefix(e.host, "ssh://") }

// clientHost leaves out the user and the path of an ssh address, which Docker's client would put in its requests.
func (e endpoint) clientHost() string {
	if address, err := url.Parse(e.host); err == nil && e.isSSH() {
		return "ssh://" + address.Host
	}
	return e.host
}

// isRemote reports whether the address may be another host's.
func (e endpoint) isRemote() bool {
	address, err := url.Parse(e.host)
	if err != nil || address.Scheme == "unix" {
		return false
	}
	name := address.Hostname()
	ip, _ := netip.ParseAddr(name)
	own, _ := os.Hostname()
	return !ip.IsLoopback() && name != "localhost" && !strings.EqualFold(name, own)
}

// RemoteHost returns the address of an engine that is reached over ssh on another machine, and "" for any other engine. Such an engine's
// paths and container addresses are not valid here. A tcp address does not count, since it may be a local proxy.
func (b *Backend) RemoteHost() string { return b.remoteHost }

func (e endpoint) remoteHost() string {
	if e.isSSH() && e.isRemote() {
		return e.host
	}
	return ""
}
