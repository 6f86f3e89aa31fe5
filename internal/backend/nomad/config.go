package nomad

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/secret"
	"hpad/internal/tree"
)

// Nomad accepts 100 connections from one address, which other programs may share, so hpad opens at most 32. The store and the
// lock have their own pools, so that busy syncs can neither delay a save nor cost a leader its lease.
const (
	syncConnections  = 24
	storeConnections = 6
	lockConnections  = 2
	// callerConnections are four more, which exist only once someone has sent the agent a Nomad token. So callers cannot delay a sync.
	callerConnections = 4
)

// Config is the nomad block of the agent's config. What it leaves out comes from the NOMAD_* variables.
type Config struct {
	Address       string `json:"address"`
	Region        string `json:"region"`
	Namespace     string `json:"namespace"`
	Token         string `json:"token"`
	TokenFile     string `json:"token_file"`
	CACert        string `json:"ca_cert"`
	ClientCert    string `json:"client_cert"`
	ClientKey     string `json:"client_key"`
	TLSServerName string `json:"tls_server_name"`

	// TagReleases is how many releases before the current one get a version tag. It is nil for the default.
	TagReleases *int `json:"tag_releases"`
	// BypassDeployments says when a scale may bypass the deployment of hpad's previous scale. If it is nil, a scale does so once the
	// deployment is stuck. If it is true, a scale-up does so at once. If it is false, every scale waits.
	BypassDeployments *bool `json:"bypass_deployments"`

	// AcceptTokens says whether callers of the agent's API may use their Nomad tokens. If it is nil, they may.
	AcceptTokens *bool `json:"accept_tokens"`

	// Discover says whether to look for policies in jobs. If it is nil, hpad looks
	// whenever Nomad is configured. Namespaces limits the search.
	Discover   *bool    `json:"discover"`
	Namespaces []string `json:"namespaces"`
}

var knownScheme = regexp.MustCompile(`^(https?|unix)://.`)

const addressRule = "must be a URL that starts with http://, https:// or unix://"

// isValidAddress runs before Nomad's own check, whose error would repeat a password in the address.
func isValidAddress(address string) bool {
	_, err := url.Parse(address)
	return knownScheme.MatchString(address) && (err == nil || strings.HasPrefix(address, "unix://"))
}

// Check reports the mistakes in the block at path, and anchors its paths.
func (c *Config) Check(d *tree.Decoder, path string) {
	if c.Address != "" && !isValidAddress(c.Address) {
		d.Errorf(path+".address", addressRule)
	}
	if value(c.TagReleases) < 0 {
		d.Errorf(path+".tag_releases", "must not be negative")
	}
	secret.Token{Value: c.Token, File: c.TokenFile}.Check(d, path)
	d.Anchor(path+".token_file", &c.TokenFile)
	d.Anchor(path+".ca_cert", &c.CACert)
	d.Anchor(path+".client_cert", &c.ClientCert)
	d.Anchor(path+".client_key", &c.ClientKey)
}

// IsNamed reports whether the config or the environment says that there is a Nomad.
func (c Config) IsNamed() bool {
	c.Discover = nil
	c.AcceptTokens = nil
	return !reflect.ValueOf(c).IsZero() || os.Getenv("NOMAD_ADDR") != ""
}

func (c Config) settings(connections int) (*api.Config, error) {
	settings := api.DefaultConfig()
	for field, value := range map[*string]string{
		&settings.Address:                 c.Address,
		&settings.Region:                  c.Region,
		&settings.Namespace:               c.Namespace,
		&settings.SecretID:                c.Token,
		&settings.TLSConfig.CACert:        c.CACert,
		&settings.TLSConfig.ClientCert:    c.ClientCert,
		&settings.TLSConfig.ClientKey:     c.ClientKey,
		&settings.TLSConfig.TLSServerName: c.TLSServerName,
	} {
		*field = cmp.Or(value, *field)
	}

	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxConnsPerHost:     connections,
		MaxIdleConnsPerHost: connections,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if !isValidAddress(settings.Address) {
		return nil, fmt.Errorf("the address %s", addressRule)
	}
	if socket, ok := strings.CutPrefix(settings.Address, "unix://"); ok {
		settings.Address = "http://127.0.0.1"
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	settings.HttpClient = &http.Client{Transport: transport}
	if err := api.ConfigureTLS(settings.HttpClient, settings.TLSConfig); err != nil {
		return nil, err
	}
	guard(settings.HttpClient, c.TokenFile)
	return settings, nil
}

// connect returns a client with its own connection pool, and the client's namespace.
func (c Config) connect(connections int) (*api.Client, string, error) {
	settings, err := c.settings(connections)
	if err != nil {
		return nil, "", err
	}
	client, err := api.NewClient(settings)
	return client, settings.Namespace, err
}

// connectForCallers returns a client that has no token, so that a call can use none but the caller's.
func (c Config) connectForCallers() (*api.Client, error) {
	c.TokenFile = ""
	settings, err := c.settings(callerConnections)
	if err != nil {
		return nil, err
	}
	settings.SecretID = ""
	return api.NewClient(settings)
}
