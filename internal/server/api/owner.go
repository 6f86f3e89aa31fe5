package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"hpad/internal/server/owner"
)

var errNotOwner = errors.New("run this as such a user (sudo will do)")

// OwnerToken returns the token that an agent without a configured token gives to its own user and to root.
// It works only on the agent's host.
func (c Client) OwnerToken(ctx context.Context) (string, error) {
	agent, err := c.url()
	if err != nil {
		return "", err
	}
	grant, err := askForGrant(ctx, agent)
	return grant.Token, err
}

// DashboardLink returns the address of the dashboard. Where the agent has an owner token, the link carries it.
func (c Client) DashboardLink(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	link, err := c.url()
	if err != nil {
		return "", err
	}
	link.User = nil
	link.Path += "/"
	grant, err := askForGrant(ctx, link)
	if errors.Is(err, owner.ErrNoSocket) {
		// Any answer shows that an agent is there, and an unhealthy agent still has a dashboard.
		response, err := c.send(ctx, http.MethodGet, "/healthz", nil, c.withToken)
		if err != nil {
			return "", err
		}
		return link.String(), response.Body.Close()
	}
	if err != nil {
		return "", fmt.Errorf("%w; %s shows the dashboard without the right to pause", err, link)
	}
	pinAddress(link, grant)
	// A browser keeps the fragment out of its requests, and so out of any proxy's log.
	link.Fragment = "token=" + grant.Token
	return link.String(), nil
}

// asOwner gives a request the owner token of the agent that it is for.
func asOwner(r *http.Request) error {
	grant, err := askForGrant(r.Context(), r.URL)
	if err != nil {
		return err
	}
	pinAddress(r.URL, grant)
	r.Header.Set("Authorization", "Bearer "+grant.Token)
	return nil
}

// askForGrant returns an error if the agent withholds its token from this user.
func askForGrant(ctx context.Context, agent *url.URL) (owner.Grant, error) {
	defaultPort := "80"
	if agent.Scheme == "https" {
		defaultPort = "443"
	}
	grant, err := owner.Ask(ctx, agent.Hostname(), cmp.Or(agent.Port(), defaultPort))
	if err == nil && grant.Token == "" {
		err = fmt.Errorf("the agent at %s gives its owner token only to %s: %w", grant.Address, grant.Users, errNotOwner)
	}
	return grant, err
}

// pinAddress points a URL at the exact address that the token is for. The name localhost has two addresses, and another
// user may listen on the second. With TLS the name stays, because the certificate proves who answers.
func pinAddress(agent *url.URL, grant owner.Grant) {
	if agent.Scheme == "http" {
		agent.Host = grant.Address
	}
}
