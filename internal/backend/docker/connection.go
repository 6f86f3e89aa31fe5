package docker

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"hpad/internal/config"
	"hpad/internal/driver"
	"hpad/internal/policy/manifest"
	"hpad/internal/tree"
)

// Connection is the driver of the docker block. It gives the Compose and Swarm drivers the one client that they share.
type Connection struct {
	Config Config
	// Env is set by Start.
	Env driver.Env
	// Engine returns the client, and builds it at the first call.
	Engine func() (*Backend, error)

	built atomic.Pointer[Backend]
}

// NewConnection returns a connection with the default settings.
func NewConnection() *Connection {
	c := new(Connection)
	c.Config.SetDefaults()
	return c
}

// Name implements [driver.Driver].
func (*Connection) Name() string { return "docker" }

// Block implements [driver.Configurable].
func (c *Connection) Block() any { return &c.Config }

// CheckBlock implements [driver.Configurable].
func (c *Connection) CheckBlock(d *tree.Decoder, _ *config.Config) { c.Config.Check(d, c.Name()) }

// Start implements [driver.Starter].
func (c *Connection) Start(ctx context.Context, env driver.Env) {
	c.Env = env
	c.Engine = driver.Lazy(func() (*Backend, error) {
		engine, err := New(ctx, c.Config)
		if err != nil {
			return nil, err
		}
		c.built.Store(engine)
		go c.reportSearch(ctx, engine)
		return engine, nil
	})
}

func (c *Connection) reportSearch(ctx context.Context, engine *Backend) {
	if host := engine.AwaitSearch(ctx); host != "" {
		c.Env.Log.Info("found an engine", "reason", "FoundEngine", "host", host)
	}
}

// CheckReach implements [driver.ReachChecker], for both drivers.
func (c *Connection) CheckReach() error {
	engine, err := c.Engine()
	if err != nil || engine.RemoteHost() == "" {
		return err
	}
	return fmt.Errorf("the replicas' addresses are private to %s", engine.RemoteHost())
}

// Wait implements [driver.Stopper].
func (c *Connection) Wait() {
	if engine := c.built.Load(); engine != nil {
		engine.Wait()
	}
}

// IsNamed reports whether the settings mention a Docker engine, which turns discovery on by default.
func (c *Connection) IsNamed() bool {
	return c.Config.IsNamed() || *cmp.Or(c.Config.Discover, new(false)) || c.Env.Settings.DefaultTarget.Kind() == manifest.ComposeService
}

// SearchScope implements the first half of [driver.Discoverer], for both drivers.
func (c *Connection) SearchScope() string {
	if !*cmp.Or(c.Config.Discover, new(c.IsNamed())) {
		return ""
	}
	return fmt.Sprint("Docker services ", c.Config.Projects)
}
