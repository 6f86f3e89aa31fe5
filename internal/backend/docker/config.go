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

	"github.com/docker/docker/client"

	"hpad/internal/tree"
)

// Config is the docker block of the agent's config.
type Config struct {
	// Host overrides DOCKER_HOST and the current context.
	Host string `json:"host"`
	// RolloutWait is how long a service whose replicas mix releases is left alone.
	RolloutWait time.Duration `json:"rollout_wait"`

	// Discover is nil to look for policies in services whenever Docker is named. Projects limits where, and names stacks too.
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

const hostRule = "must be an address such as unix:///var/run/docker.sock, with no password or query"

// isValidHost refuses credentials, which the client does not send, but repeats in its errors.
func isValidHost(host string) bool {
	address, err := client.ParseHostURL(host)
	return err == nil && (address.Scheme == "unix" || address.Scheme == "ssh" || !strings.ContainsAny(host, "@?"))
}

// IsNamed reports whether the config or the environment says that there is a Docker engine.
func (c Config) IsNamed() bool {
	return c.Host != "" || len(c.Projects) > 0 || len(c.SwarmNodes) > 0 || os.Getenv(client.EnvOverrideHost) != "" || os.Getenv("DOCKER_CONTEXT") != ""
}

// options finds the engine as the docker command does. The client alone knows nothing of contexts,
// and would scale whatever answers at the default socket.
func (c Config) options() ([]client.Opt, error) {
	home, _ := os.UserHomeDir() // a service may have none
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	host, certs := cmp.Or(c.Host, os.Getenv(client.EnvOverrideHost)), ""
	if os.Getenv(client.EnvTLSVerify) != "" {
		certs = cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir)
	}
	if host == "" {
		var err error
		if host, certs, err = currentContext(dir); err != nil {
			return nil, err
		}
	}
	if strings.HasPrefix(host, "ssh://") {
		return nil, errors.New("ssh:// is not supported: run hpad on the engine's host, or forward its socket with ssh -L")
	}
	if !isValidHost(host) {
		return nil, errors.New("the host " + hostRule)
	}
	return optionsFor(host, certs), nil
}

// optionsFor takes a folder of certificates, or "" for no TLS.
func optionsFor(host, certs string) []client.Opt {
	options := []client.Opt{client.WithHost(host), client.WithAPIVersionNegotiation(), client.WithVersionFromEnv()}
	if certs != "" {
		options = append(options, client.WithTLSClientConfig(
			filepath.Join(certs, "ca.pem"), filepath.Join(certs, "cert.pem"), filepath.Join(certs, "key.pem")))
	}
	return append(options, withGuard)
}

// currentContext returns the address of the context in use, and its folder of certificates if it has one.
func currentContext(dir string) (host, certs string, err error) {
	var settings struct{ CurrentContext string }
	if err := readJSON(filepath.Join(dir, "config.json"), &settings); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return "", "", err
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default")
	if name == "default" {
		return client.DefaultDockerHost, "", nil
	}

	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return "", "", fmt.Errorf("context %q: %w", name, err)
	}
	certs = filepath.Join(dir, "contexts", "tls", id, "docker")
	if _, err := os.Stat(certs); err != nil {
		certs = ""
	}
	return meta.Endpoints.Docker.Host, certs, nil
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
