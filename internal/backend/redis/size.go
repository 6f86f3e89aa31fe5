package redis

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"
)

//go:embed size.lua
var sizeSource string

var sizeScript = redis.NewScript(-1, sizeSource)

// maxKeys keeps the script, during which the server does nothing else, to milliseconds.
const maxKeys = 5000

// Types of keys that need care.
const (
	Missing = "none"
	Stream  = "stream"
)

// Size is how many jobs a key holds. It is negative for a key that is no collection, and a stream that lacks the group.
type Size struct {
	Key, Type string
	Jobs      int64
	// IsPartial is set for a stream whose lag Redis cannot tell, and that has more unread entries than are counted.
	IsPartial bool
}

// Sizes measures keys, each once. A * in one stands for any text.
func (s *Server) Sizes(ctx context.Context, patterns []string, group string) ([]Size, error) {
	conn, err := s.pool.GetContext(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var keys []string
	for _, pattern := range patterns {
		if keys, err = appendMatches(ctx, conn, keys, pattern); err != nil {
			return nil, err
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)

	reply, err := redis.Values(sizeScript.DoContext(ctx, conn, redis.Args{len(keys)}.AddFlat(keys).Add(group)...))
	sizes := make([]Size, len(keys))
	for i := 0; err == nil && i < len(keys); i++ {
		sizes[i].Key = keys[i]
		reply, err = redis.Scan(reply, &sizes[i].Type, &sizes[i].Jobs, &sizes[i].IsPartial)
	}
	return sizes, err
}

// onlyStars makes the rest of a glob's special characters plain, since keys such as {app}:[1] have them.
var onlyStars = strings.NewReplacer(`\`, `\\`, `?`, `\?`, `[`, `\[`)

func appendMatches(ctx context.Context, conn redis.Conn, keys []string, pattern string) ([]string, error) {
	if !strings.Contains(pattern, "*") {
		return append(keys, pattern), nil
	}
	for cursor := "0"; ; {
		page, next, err := scan(ctx, conn, cursor, pattern)
		cursor = next
		switch keys = append(keys, page...); {
		case len(keys) > maxKeys:
			return nil, fmt.Errorf("%q matches more than %d keys", pattern, maxKeys)
		case err != nil, cursor == "0":
			return keys, err
		}
	}
}

// scan returns the matches among about 1,000 keys, and the cursor for the next ones, which is "0" at the end.
func scan(ctx context.Context, conn redis.Conn, cursor, pattern string) (page []string, next string, err error) {
	reply, err := redis.Values(redis.DoContext(conn, ctx, "SCAN", cursor, "MATCH", onlyStars.Replace(pattern), "COUNT", 1000))
	if err == nil {
		_, err = redis.Scan(reply, &next, &page)
	}
	return page, next, err
}
