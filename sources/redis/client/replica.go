package client

import (
	"fmt"

	"github.com/gomodule/redigo/redis"
)

// checkReplication returns a doubt if the server is a replica that has lost its primary, because its data may be old.
func (c session) checkReplication() (string, error) {
	reply, allowed, err := c.optional("ROLE")
	if err != nil || !allowed {
		return "", err
	}
	// A replica's reply is slave, the primary's host and port, the state of the link, and an offset.
	var role, link string
	fields, err := redis.Values(reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &role)
	}
	if err == nil && role != "master" {
		_, err = redis.Scan(fields, nil, nil, &link)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("ROLE: %w", err)
	case role == "master", link == "connected":
		return "", nil
	}
	return "the Redis server is a replica that is not connected to its primary, so its data may be old", nil
}
