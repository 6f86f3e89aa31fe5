package nomad

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Cluster names the cluster that the settings lead to, by its address and any region. It makes no call.
func (c Config) Cluster() string {
	defaults := api.DefaultConfig()
	address := strings.Replace(strings.TrimSuffix(cmp.Or(c.Address, defaults.Address), "/"), "//localhost:", "//127.0.0.1:", 1)
	return strings.TrimSpace(address + " " + cmp.Or(c.Region, defaults.Region))
}
