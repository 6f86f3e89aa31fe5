package config

import (
	"net"
	"net/netip"
	"net/url"
	"regexp"

	"hpad/internal/tree"
)

// HighAvailability holds the settings that let several agents elect one leader.
type HighAvailability struct {
	HA bool `json:"ha"`
	// HAPath is the path in Nomad's variables at which the agents keep their lock and their records.
	HAPath string `json:"ha_path"`
	// Advertise is the URL at which the other agents reach this one.
	Advertise string `json:"advertise"`
}

// A record's name takes the rest of the 128 characters that Nomad allows.
var validHAPath = regexp.MustCompile(`^[\w~-]([\w~/-]{0,38}[\w~-])?$`)

func (c *Config) checkHA(d *tree.Decoder) {
	if !validHAPath.MatchString(c.HAPath) {
		d.Errorf("ha_path", "must be up to 40 letters, digits and - _ ~ /, with no / at either end")
	}
	if address, err := url.Parse(c.Advertise); c.Advertise != "" && (err != nil || address.Host == "" || address.User != nil || (address.Scheme != "http" && address.Scheme != "https")) {
		d.Errorf("advertise", "must be this agent's URL, such as http://10.0.0.5:8642")
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	if address, _ := netip.ParseAddr(host); c.HA && c.Advertise == "" && (host == "" || address.IsUnspecified()) {
		d.Errorf("ha", "the other agents cannot tell from %s where this one is: set --advertise to its URL, such as http://10.0.0.5:8642", c.Listen)
	}
}

// AdvertisedAt returns the agent's URL, given the address that it listens on.
func (c *Config) AdvertisedAt(listening string) string {
	switch {
	case c.Advertise != "":
		return c.Advertise
	case c.TLS.IsOn():
		return "https://" + listening
	}
	return "http://" + listening
}
