package driver

import (
	"context"

	"hpad/internal/server/api"
)

// AccessControlled is a target driver whose backend has tokens, with rights in each namespace.
type AccessControlled interface {
	Target
	// Title and IsNamed are those of [StandIn].
	Title() string
	IsNamed() bool
	// Issuer returns nil if the agent's API is not to accept the backend's tokens. It makes no call to a server.
	Issuer() api.Issuer
	// MissingRights lists what the agent's own token lacks for its settings, and for targets in some namespaces.
	// An empty namespace means the default one. It changes nothing.
	MissingRights(ctx context.Context, namespaces []string) ([]MissingRight, error)
}

// MissingRight is a right that the agent lacks in a namespace.
type MissingRight struct {
	Namespace, Right string
	// Effect is what will not work, and Fix is what to add to the backend's rules.
	Effect, Fix string
	// Optional is set if the agent can do all that it was told to without the right.
	Optional bool
}
