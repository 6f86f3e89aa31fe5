// Package client measures lists, sets, hashes and streams on one Redis or Valkey server, with read-only commands.
// It holds everything that speaks the Redis protocol. Package redis turns its results into readings.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/prometheus/common/config"

	"hpad/internal/secret"
	"hpad/internal/tree"
)

// Config is one redis block of the agent's config.
type Config struct {
	URL          string `json:"url"`
	PasswordFile string `json:"password_file"`
	// CACert is for a rediss:// server whose certificate the system does not trust.
	CACert string `json:"ca_cert"`
}

var database = regexp.MustCompile(`^/?\d*$`)

// Check reports the mistakes in the block at path, and resolves its file paths against the config file's folder.
func (c *Config) Check(d *tree.Decoder, path string) {
	if u, err := url.Parse(c.URL); err != nil || u.Hostname() == "" || (u.Scheme != "redis" && u.Scheme != "rediss") || !database.MatchString(u.Path) {
		d.Errorf(path+".url", "must be a URL such as redis://127.0.0.1:6379/0, or rediss:// for TLS")
	}
	d.Anchor(path+".password_file", &c.PasswordFile)
	d.Anchor(path+".ca_cert", &c.CACert)
}

const maxConnections = 8

// Server is a client for one server. It is safe for concurrent use.
type Server struct {
	Patterns Patterns

	pool   *redis.Pool
	sample keySample
	// refused has the names of the optional commands that the server has lately refused.
	refused sync.Map
}

// New returns a client without contacting the server. The client closes its connections when ctx ends.
func New(ctx context.Context, c Config) *Server {
	pool := &redis.Pool{DialContext: c.dial, MaxActive: maxConnections, MaxIdle: maxConnections, Wait: true, IdleTimeout: 5 * time.Minute}
	context.AfterFunc(ctx, func() { _ = pool.Close() })
	return &Server{pool: pool}
}

// dial reads the files each time, so that a new password needs no restart.
func (c Config) dial(ctx context.Context) (redis.Conn, error) {
	address, err := url.Parse(c.URL)
	if err != nil {
		return nil, errors.New("the url is not valid")
	}
	if c.PasswordFile != "" {
		password, err := secret.Token{File: c.PasswordFile}.Read()
		if err != nil {
			return nil, fmt.Errorf("password_file: %w", err)
		}
		address.User = url.UserPassword(address.User.Username(), password)
	}
	tls, err := config.NewTLSConfig(&config.TLSConfig{CAFile: c.CACert})
	if err != nil {
		return nil, err
	}
	// The library ignores the context while it logs in, so it needs timeouts of its own.
	const loginTimeout = 5 * time.Second
	conn, err := redis.DialURLContext(ctx, address.String(), redis.DialTLSConfig(tls), redis.DialReadTimeout(loginTimeout), redis.DialWriteTimeout(loginTimeout))
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the Redis server (%s): check that it runs, and its url and password", secret.Hide(err.Error(), secret.InURL(address)))
	}
	return conn, nil
}
