package api

import (
	"fmt"
	"net/http"
	"net/url"

	"hpad/internal/secret"
)

// IssuedToken is a token that the user has set for a backend, and not for the agent. So it goes out only under some conditions.
type IssuedToken struct {
	// Issuer is the backend's title, and Variable is where the token is from.
	Issuer, Variable string
	Value            string
	// Backend is the address that the user has set for the backend. It is empty for the default one, on this host.
	Backend string
	// AgentIsNamed is set if the user chose the agent's address.
	AgentIsNamed bool
}

// wantsIssuedToken reports whether a refusal asks for the token that the client has.
func (c Client) wantsIssuedToken(refusal *http.Response) bool {
	return !c.Token.IsSet() && c.Issued.Value != "" && refusal.Header.Get(issuerHeader) == c.Issued.Issuer
}

// checkDestination fails if the token would be less safe on its way to the agent than on its way to the backend.
func (t IssuedToken) checkDestination(agent *url.URL) error {
	backend, err := url.Parse(t.Backend)
	if err != nil {
		backend = &url.URL{Scheme: "https", Host: "unknown"}
	}
	backendIsLocal := t.Backend == "" || backend.Scheme == "unix" || isLoopback(backend.Hostname())
	travelsInTheClear := !backendIsLocal && backend.Scheme == "http"
	switch {
	// Any user of this host may be listening at the default address.
	case !t.AgentIsNamed && !backendIsLocal:
		return fmt.Errorf("%s is for a %s on another host, so it goes only to an agent that you name with --address or HPAD_ADDR", t.Variable, t.Issuer)
	case agent.Scheme != "https" && !isLoopback(agent.Hostname()) && !travelsInTheClear:
		return fmt.Errorf("%s would cross the network in the clear: use an https:// address, or accept that with HPAD_TOKEN=$%[1]s", t.Variable)
	}
	return nil
}

// withIssuedToken returns a client that sends the issued token, or the reason why it must not.
func (c Client) withIssuedToken() (Client, error) {
	agent, err := c.url()
	if err != nil {
		return c, err
	}
	if err := c.Issued.checkDestination(agent); err != nil {
		return c, fmt.Errorf("the agent at %s takes a %s token, but %w", c.shownAddress(), c.Issued.Issuer, err)
	}
	c.Token = secret.Token{Value: c.Issued.Value}
	return c, nil
}

// sendsIssuedToken is true for a client that withIssuedToken returned.
func (c Client) sendsIssuedToken() bool {
	return c.Issued.Value != "" && c.Token == secret.Token{Value: c.Issued.Value}
}
