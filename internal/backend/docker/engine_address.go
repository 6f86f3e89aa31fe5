package docker

import "github.com/docker/docker/client"

// Engine returns the address of the engine that the settings lead to, and "" if they are not valid. It makes no call.
func (c Config) Engine() string {
	options, err := c.options()
	if err != nil {
		return ""
	}
	engine, err := client.NewClientWithOpts(options...)
	if err != nil {
		return ""
	}
	defer engine.Close()
	return engine.DaemonHost()
}
