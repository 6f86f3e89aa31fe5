// Package config reads the agent's settings: defaults, then a file, then HPAD_* variables, then flags.
package config

import (
	"cmp"
	"net"
	"path/filepath"
	"time"

	"hpad/internal/backend/docker"
	"hpad/internal/backend/nomad"
	"hpad/internal/backend/process"
	"hpad/internal/backend/prometheus"
	"hpad/internal/metric/headroom"
	"hpad/internal/policy/manifest"
	"hpad/internal/server/api"
	"hpad/internal/tree"
	redis "hpad/sources/redis/client"
)

const (
	// DefaultAddress is where the agent listens, and where client commands look for it.
	DefaultAddress = "127.0.0.1:8642"
	// DefaultSource is the name of the server that --prometheus or --redis sets.
	DefaultSource = "default"
)

// Config is the agent's settings. Each backend defines and checks its own block.
type Config struct {
	Policies   []string      `json:"policies"`
	Listen     string        `json:"listen"`
	SyncPeriod time.Duration `json:"sync_period"`
	// CPUWindow is nil to follow each policy's sync period.
	CPUWindow *time.Duration `json:"cpu_window"`
	DryRun    bool           `json:"dry_run"`
	StateDir  string         `json:"state_dir"`
	Record    string         `json:"record"`
	LogLevel  LogLevel       `json:"log_level"`
	LogFormat LogFormat      `json:"log_format"`
	// SampleUsage has every policy's CPU and memory measured, for recommendations.
	SampleUsage bool `json:"sample_usage"`
	// MemoryReserve applies to the targets that have one host.
	MemoryReserve headroom.Reserve `json:"memory_reserve"`

	api.Access
	HighAvailability

	PluginDir     string        `json:"plugin_dir"`
	AdapterRules  string        `json:"adapter_rules"`
	DefaultTarget DefaultTarget `json:"default_target"`

	// NoDiscovery overrules each backend's setting. Only a command sets it.
	NoDiscovery bool `json:"-"`
	// Warnings are of the settings that are valid, but suspect.
	Warnings tree.Problems `json:"-"`

	Nomad      nomad.Config                 `json:"nomad"`
	Docker     docker.Config                `json:"docker"`
	Prometheus map[string]prometheus.Config `json:"prometheus"`
	Redis      map[string]redis.Config      `json:"redis"`
	Process    map[string]process.Config    `json:"process"`
}

// HasNomad reports whether the agent was told of a Nomad, and so may look there unasked.
func (c *Config) HasNomad() bool {
	return c.Nomad.IsNamed() || isTrue(c.Nomad.Discover, false) || c.DefaultTarget.Kind() == manifest.NomadGroup
}

// HasDocker is the same for a Docker engine.
func (c *Config) HasDocker() bool {
	return c.Docker.IsNamed() || isTrue(c.Docker.Discover, false) || c.DefaultTarget.Kind() == manifest.ComposeService
}

// Discovers reports which backends are searched for policies.
func (c *Config) Discovers() (inNomad, inDocker bool) {
	return !c.NoDiscovery && isTrue(c.Nomad.Discover, c.HasNomad()), !c.NoDiscovery && isTrue(c.Docker.Discover, c.HasDocker())
}

func isTrue(setting *bool, otherwise bool) bool { return *cmp.Or(setting, &otherwise) }

// DefaultTarget is the backend in which a Deployment is looked for, by its name or by that of its kind of target.
type DefaultTarget string

func (DefaultTarget) Values() []string {
	return []string{"nomad", "compose", manifest.NomadGroup, manifest.ComposeService}
}

// Kind returns the kind of target, and "" if none is set.
func (t DefaultTarget) Kind() string {
	return cmp.Or(map[DefaultTarget]string{"nomad": manifest.NomadGroup, "compose": manifest.ComposeService}[t], string(t))
}

// LogLevel is the least severe level that is logged.
type LogLevel string

// LogFormat is how a log line is written.
type LogFormat string

// JSONLogs is the LogFormat for one object on each line.
const JSONLogs LogFormat = "json"

func (LogLevel) Values() []string  { return []string{"debug", "info", "warn", "error"} }
func (LogFormat) Values() []string { return []string{"text", string(JSONLogs)} }

// SetDefaults implements [tree.Defaulter].
func (c *Config) SetDefaults() {
	c.Listen, c.SyncPeriod, c.LogLevel, c.LogFormat = DefaultAddress, 15*time.Second, "info", "text"
	c.HAPath, c.MemoryReserve = "hpad", headroom.DefaultReserve
	c.Docker.SetDefaults()
}

func (c *Config) check(d *tree.Decoder) {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		d.Errorf("listen", "must be host:port, such as %s", DefaultAddress)
	}
	for path, duration := range map[string]*time.Duration{"sync_period": &c.SyncPeriod, "cpu_window": c.CPUWindow} {
		if duration != nil && (*duration < time.Second || *duration > time.Hour) {
			d.Errorf(path, "must be from 1s to 1h")
		}
	}
	c.CheckAccess(d, c.Listen)
	c.checkHA(d)
	c.Nomad.Check(d, "nomad")
	c.Docker.Check(d, "docker")
	for name, server := range c.Prometheus {
		server.Check(d, tree.Join("prometheus", name))
		c.Prometheus[name] = server // checking also rewrites older spellings of a setting
	}
	for _, name := range []string{manifest.ScrapeSource, manifest.RedisSource} {
		if _, taken := c.Prometheus[name]; taken {
			d.Errorf(tree.Join("prometheus", name), "is the name of a built-in source: choose another")
		}
	}
	for name, block := range c.Redis {
		block.Check(d, tree.Join("redis", name))
		if _, taken := c.Prometheus[name]; (taken && name != DefaultSource) || name == manifest.ScrapeSource {
			d.Errorf(tree.Join("redis", name), "is the name of another source: choose another")
		}
	}
	for name, block := range c.Process {
		block.Check(d, tree.Join("process", name))
	}
}

// anchorPaths makes the paths that a file gave relative to that file, wherever the agent is started.
func (c *Config) anchorPaths(file string, d *tree.Decoder) {
	dir := filepath.Dir(file)
	anchor := func(setting string, path *string) {
		if d.PosOf(setting).File == file && *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	for i := range c.Policies {
		anchor("policies", &c.Policies[i])
	}
	anchor("state_dir", &c.StateDir)
	anchor("record", &c.Record)
	anchor("plugin_dir", &c.PluginDir)
	anchor("adapter_rules", &c.AdapterRules)
	anchor("token_file", &c.TokenFile)
	anchor("read_token_file", &c.ReadTokenFile)
	anchor("tls.cert", &c.TLS.Cert)
	anchor("tls.key", &c.TLS.Key)
	anchor("tls.ca_cert", &c.TLS.CACert)
	anchor("nomad.token_file", &c.Nomad.TokenFile)
	anchor("nomad.ca_cert", &c.Nomad.CACert)
	anchor("nomad.client_cert", &c.Nomad.ClientCert)
	anchor("nomad.client_key", &c.Nomad.ClientKey)
	for name, server := range c.Prometheus {
		server.SetDirectory(dir)
		c.Prometheus[name] = server
	}
	for name, block := range c.Redis {
		anchor(tree.Join("redis", name)+".password_file", &block.PasswordFile)
		anchor(tree.Join("redis", name)+".ca_cert", &block.CACert)
		c.Redis[name] = block
	}
	for name, block := range c.Process {
		if !filepath.IsAbs(block.Dir) {
			block.Dir = filepath.Join(dir, block.Dir)
		}
		c.Process[name] = block
	}
}
