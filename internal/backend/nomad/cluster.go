package nomad

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Cluster identifies the configured cluster by its address and region. It makes no request.
func (c Config) Cluster() string {
	defaults := api.DefaultConfig()
	address := strings.Replace(strings.TrimSuffix(cmp.Or(c.Address, defaults.Address), "/"), "//localhost:", "//127.0.0.1:", 1)
	return strings.TrimSpace(address + " " + cmp.Or(c.Region, defaults.Region))
}
