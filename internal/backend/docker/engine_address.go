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
	// sockets are tried in the place of the default host, if no engine was named.
	sockets []string
}

// Engine returns the address of the engine that the settings lead to, and "" if they are not valid. It makes no call.
// An engine that nothing names has the default address, on whichever socket it is found. The state is kept by this,
// and must not depend on which engine is up as the agent starts.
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

// isElsewhere reports whether the address is of a host that is not plainly this one.
func (e endpoint) isElsewhere() bool {
	address, err := url.Parse(e.host)
	if err != nil || address.Scheme == "unix" {
		return false
	}
	name := address.Hostname()
	ip, _ := netip.ParseAddr(name)
	own, _ := os.Hostname()
	return !ip.IsLoopback() && name != "localhost" && !strings.EqualFold(name, own)
}

// RemoteHost returns the address of an engine on another machine that is reached over ssh, and "" for any other.
// Its files and its containers' addresses mean something else here. A tcp address may be that of a proxy on this machine.
func (b *Backend) RemoteHost() string { return b.remoteHost }

func (e endpoint) remoteHost() string {
	if e.isSSH() && e.isElsewhere() {
		return e.host
	}
	return ""
}
