package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper/ssh"
	"github.com/docker/docker/client"

	"hpad/internal/tree"
)

// Config is the docker block of the agent's config.
type Config struct {
	// Host overrides DOCKER_HOST and the current context.
	Host string `json:"host"`
	// RolloutWait is how long a service whose replicas mix releases is left alone.
	RolloutWait time.Duration `json:"rollout_wait"`

	// Discover says whether to look for policies in services. If it is nil, hpad looks whenever Docker is
	// configured. Projects limits the search to some Compose projects or Swarm stacks.
	Discover *bool    `json:"discover"`
	Projects []string `json:"projects"`

	// SwarmNodes has the engines of a swarm's other nodes, by host name or node ID.
	SwarmNodes map[string]NodeConfig `json:"swarm_nodes"`
}

// SetDefaults implements [tree.Defaulter].
func (c *Config) SetDefaults() { c.RolloutWait = 5 * time.Minute }

// Check reports the mistakes in the block at path.
func (c Config) Check(d *tree.Decoder, path string) {
	if c.Host != "" && !isValidHost(c.Host) {
		d.Errorf(path+".host", hostRule)
	}
	if c.RolloutWait < 0 {
		d.Errorf(path+".rollout_wait", "must not be negative")
	}
	for name, node := range c.SwarmNodes {
		node.check(d, tree.Join(path+".swarm_nodes", name))
	}
}

const hostRule = "must be an address such as unix:///var/run/docker.sock or ssh://user@host, with no password or query"

// isValidHost refuses credentials, which the client does not send, but repeats in its errors.
func isValidHost(host string) bool {
	if strings.HasPrefix(host, "ssh://") {
		_, err := ssh.ParseURL(host)
		return err == nil
	}
	address, err := client.ParseHostURL(host)
	return err == nil && (address.Scheme == "unix" || !strings.ContainsAny(host, "@?"))
}

// IsNamed reports whether the config or the environment says that there is a Docker engine.
func (c Config) IsNamed() bool {
	return c.Host != "" || len(c.Projects) > 0 || len(c.SwarmNodes) > 0 || os.Getenv(client.EnvOverrideHost) != "" || os.Getenv("DOCKER_CONTEXT") != ""
}

// endpoint finds the engine as the docker command does, and then among the usual sockets.
// The client alone knows nothing of contexts, and would scale whatever answers at the default socket.
func (c Config) endpoint() (endpoint, error) {
	home, _ := os.UserHomeDir() // a service may have none
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	to := endpoint{host: cmp.Or(c.Host, os.Getenv(client.EnvOverrideHost))}
	if os.Getenv(client.EnvTLSVerify) != "" {
		to.certs = cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir)
	}
	if to.host == "" {
		var err error
		if to, err = currentContext(dir); err != nil {
			return endpoint{}, err
		}
	}
	if !isValidHost(to.host) {
		return endpoint{}, errors.New("the host " + hostRule)
	}
	if to.isSSH() {
		to.certs = ""
	}
	return to, nil
}

// currentContext returns the endpoint of the context in use.
func currentContext(dir string) (endpoint, error) {
	var settings struct{ CurrentContext string }
	if err := readJSON(filepath.Join(dir, "config.json"), &settings); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return endpoint{}, err
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default")
	switch {
	case os.Getenv("DOCKER_CONTEXT") == "default":
		return endpoint{host: client.DefaultDockerHost}, nil
	case name == "default":
		return endpoint{host: client.DefaultDockerHost, sockets: usualSockets()}, nil
	}

	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("context %q: %w", name, err)
	}
	certs := filepath.Join(dir, "contexts", "tls", id, "docker")
	if _, err := os.Stat(certs); err != nil {
		certs = ""
	}
	return endpoint{host: meta.Endpoints.Docker.Host, certs: certs}, nil
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
