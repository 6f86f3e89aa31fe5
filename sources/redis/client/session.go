package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"
)

// retryRefusedAfter is how long hpad stops sending an optional command that the server has refused.
const retryRefusedAfter = time.Hour

var errMalformed = errors.New("the reply is malformed")

// session is one read's use of a connection.
type session struct {
	ctx    context.Context
	conn   redis.Conn
	server *Server
}

// withSession calls read, and retries if the connection was broken, because the pool may hold several from before a server restart.
// A PING would detect those too, but a read-only user may not send it.
func (s *Server) withSession(ctx context.Context, read func(session) error) error {
	for attempt := 0; ; attempt++ {
		conn, err := s.pool.GetContext(ctx)
		if err != nil {
			return err
		}
		err = read(session{ctx: ctx, conn: conn, server: s})
		isBroken := conn.Err() != nil
		_ = conn.Close() // the read has its own result
		if err == nil || !isBroken || ctx.Err() != nil || attempt == maxConnections {
			return err
		}
	}
}

// command is a Redis command whose only argument is a key, after any subcommand.
type command struct{ name, sub, key string }

func (c command) args() []any {
	if c.sub != "" {
		return []any{c.sub, c.key}
	}
	return []any{c.key}
}

func (c command) failed(err error) error { return fmt.Errorf("%s %.200q: %w", c.name, c.key, err) }

// pipeline sends commands together, and returns a reply for each. A reply may be a [redis.Error].
func (c session) pipeline(commands ...command) ([]any, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	for _, command := range commands {
		if err := c.conn.Send(command.name, command.args()...); err != nil {
			return nil, err
		}
	}
	// With no command of its own, Do collects the replies that are due.
	return redis.Values(c.do(""))
}

func (c session) do(name string, args ...any) (any, error) {
	return redis.DoContext(c.conn, c.ctx, name, args...)
}

// optional runs a command that hpad can do without. It does not repeat a refused command for a while, which would fill the server's ACL log.
func (c session) optional(name string, args ...any) (reply any, allowed bool, err error) {
	if _, refused := c.server.refused.Load(name); refused {
		return nil, false, nil
	}
	reply, err = c.do(name, args...)
	if _, refused := errors.AsType[redis.Error](err); refused {
		c.server.refused.Store(name, true)
		time.AfterFunc(retryRefusedAfter, func() { c.server.refused.Delete(name) })
		return nil, false, nil
	}
	return reply, true, err
}

// decodeCount decodes an integer that must not be negative.
func decodeCount(reply any) (int64, error) {
	n, err := redis.Int64(reply, nil)
	if err == nil && n < 0 {
		err = errMalformed
	}
	return n, err
}

// listOf decodes an array. The library's own helpers would take a null item for a zero value.
func listOf[T any](reply any, decode func(any) (T, error)) ([]T, error) {
	items, err := redis.Values(reply, nil)
	if err != nil {
		return nil, err
	}
	list := make([]T, len(items))
	for i, item := range items {
		if list[i], err = decode(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}
