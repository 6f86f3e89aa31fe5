// Package discovery finds the policies that live in Compose and Swarm services.
package discovery

import (
	"time"
)

const (
	pollInterval = 2 * time.Second
	listTimeout  = 10 * time.Second
)
