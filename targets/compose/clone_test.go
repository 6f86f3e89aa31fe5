package compose

import (
	"fmt"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"

	backend "hpad/internal/backend/docker"
)

func TestWhatACloneCopiesAndDrops(t *testing.T) {
	anonymous := strings.Repeat("a", 64)
	s := webService("a:well", func(c backend.Container) {
		c.ID = "0123456789abcdef"
		c.Config.Hostname = "0123456789ab"
		c.Config.Env = []string{"MODE=live"}
		c.Config.Labels[backend.ReplaceLabel] = "web-1"
		c.HostConfig.Mounts = []mount.Mount{{Type: mount.TypeVolume, Source: anonymous}, {Type: mount.TypeVolume, Source: "uploads"}}
		c.NetworkSettings.Networks["front"] = &network.EndpointSettings{
			Aliases:   []string{"shop-web-1", "web", "0123456789ab"},
			Links:     []string{"shop-db-1:db-1", "shop-db-1:shop-db-1"},
			IPAddress: "10.0.0.5",
		}
	})
	plan := clonePlan{target: &target{id: backend.ServiceID{Project: "shop", Service: "web"}}, service: s, template: s.template, image: "shop:1"}
	config := plan.config(7)
	mounts := plan.hostConfig().Mounts
	endpoint := plan.endpoints("shop-web-7", 7)["front"]

	for name, c := range map[string]struct{ got, want any }{
		"image":                 {config.Image, "shop:1"},
		"environment":           {config.Env, "[MODE=live]"},
		"number":                {config.Labels[backend.NumberLabel], 7},
		"clone label":           {config.Labels[backend.CloneLabel], "a"},
		"proven label":          {config.Labels[provenLabel], "a"},
		"replace label":         {config.Labels[backend.ReplaceLabel], ""},
		"generated host name":   {config.Hostname, ""},
		"cleared entrypoint":    {len(config.Entrypoint), 1},
		"anonymous volume":      {mounts[0].Source, ""},
		"named volume":          {mounts[1].Source, "uploads"},
		"aliases":               {endpoint.Aliases, "[shop-web-7 web]"},
		"links":                 {endpoint.Links, "[shop-db-1:db-7 shop-db-1:shop-db-7]"},
		"address":               {endpoint.IPAddress, ""},
		"the template's number": {s.template.Number(), 1},
		"the template's volume": {s.template.HostConfig.Mounts[0].Source, anonymous},
	} {
		if fmt.Sprint(c.got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
