package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"
)

// refusalLife is how long a refused command is left out.
const refusalLife = time.Hour

var errMalformed = errors.New("the reply is malformed")

// session is one read's use of a connection.
type session struct {
	ctx    context.Context
	conn   redis.Conn
	server *Server
}

// withSession calls read, and again if its connection was broken: the pool may hold several from before a restart of the server.
// A PING would find those too, but a read-only user may not send one.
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

// command is one that has only a key as its argument, after any subcommand.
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

// optional runs a command that hpad can do without. One that was refused is not soon sent again, or it would fill the server's ACL log.
func (c session) optional(name string, args ...any) (reply any, allowed bool, err error) {
	if _, refused := c.server.refused.Load(name); refused {
		return nil, false, nil
	}
	reply, err = c.do(name, args...)
	if _, refused := errors.AsType[redis.Error](err); refused {
		c.server.refused.Store(name, true)
		time.AfterFunc(refusalLife, func() { c.server.refused.Delete(name) })
		return nil, false, nil
	}
	return reply, true, err
}

// natural decodes a count.
func natural(reply any) (int64, error) {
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
