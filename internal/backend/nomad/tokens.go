package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/hashicorp/nomad/api"

	"hpad/internal/panics"
)

// These are the ways in which a caller's token can prove nothing.
var (
	ErrNotAToken    = errors.New("it does not have the form of a Nomad ACL token")
	ErrUnknownToken = errors.New("it is unknown to Nomad")
	ErrExpiredToken = errors.New("it has expired in Nomad")
	ErrACLsOff      = errors.New("no Nomad token counts while Nomad's ACLs are off")
)

const (
	// With ACLs off, Nomad takes any token for one with this accessor. Before 1.7 it answers with the text.
	accessorACLsOff = "acls-disabled"
	textACLsOff     = "ACL support disabled"
	textExpired     = "ACL token expired"
	textNoToken     = "missing secret id"
	managementToken = "management"
)

var secretID = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// Token is an ACL token that Nomad has vouched for.
type Token struct {
	Name, Accessor string
	// Expires is zero for a token with no end.
	Expires time.Time
	ACL
}

// LookUp asks Nomad whose token a caller has sent, and what it may do. It uses that token alone, and never the agent's own.
func (b *Backend) LookUp(ctx context.Context, secret string) (Token, error) {
	// Anything else may be a password that was meant for the agent. No token at all would be Nomad's anonymous one.
	if !secretID.MatchString(secret) {
		return Token{}, ErrNotAToken
	}
	lookup := tokenLookup{b.callerClient, secret}
	self, err := lookup.self(ctx)
	if err != nil {
		return Token{}, err
	}
	token := Token{Name: self.Name, Accessor: self.AccessorID, Expires: value(self.ExpirationTime)}
	switch {
	// The reply is about another token if a proxy has put its own in.
	case self.SecretID != secret || self.AccessorID == "":
		return Token{}, ErrUnknownToken
	// An older Nomad shows a token that has expired.
	case !token.Expires.IsZero() && token.Expires.Before(time.Now()):
		return Token{}, ErrExpiredToken
	}
	token.ACL, err = lookup.acl(ctx, self)
	return token, err
}

// ownACL returns what the agent's own token or workload identity may do.
func (b *Backend) ownACL(ctx context.Context) (ACL, error) {
	lookup := tokenLookup{client: b.client}
	self, err := lookup.self(ctx)
	switch {
	case errors.Is(err, ErrACLsOff):
		return ACL{allowsAll: true}, nil
	// A workload identity is no ACL token, and yet it has policies. So has the anonymous token, which Nomad 1.6 cannot look up.
	case errors.Is(err, ErrUnknownToken), errorContains(err, textNoToken):
		self = &api.ACLToken{}
	case err != nil:
		return ACL{}, fmt.Errorf("looking up the agent's token: %w", err)
	}
	acl, err := lookup.acl(ctx, self)
	switch {
	case errors.Is(err, ErrACLsOff):
		return ACL{allowsAll: true}, nil
	case errors.Is(err, ErrUnknownToken):
		return ACL{}, errors.New("the token's ACL policies cannot be read: either Nomad does not know it, or it is a workload identity and Nomad is older than 1.11")
	}
	return acl, err
}

// tokenLookup reads what any token may read about itself. An empty secret stands for the client's own.
type tokenLookup struct {
	client *api.Client
	secret string
}

func (l tokenLookup) options(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{AuthToken: l.secret}).WithContext(ctx)
}

func (l tokenLookup) self(ctx context.Context) (*api.ACLToken, error) {
	self, _, err := l.client.ACLTokens().Self(l.options(ctx))
	if err == nil && self.AccessorID == accessorACLsOff {
		return nil, ErrACLsOff
	}
	return self, explainRejection(err)
}

// acl fails unless it can read every policy, since the missing one may have a deny.
func (l tokenLookup) acl(ctx context.Context, self *api.ACLToken) (ACL, error) {
	if self.Type == managementToken {
		return ACL{allowsAll: true}, nil
	}
	// For any other token, the list has its own policies and those of its roles.
	stubs, _, err := l.client.ACLPolicies().List(l.options(ctx))
	if err != nil {
		return ACL{}, explainRejection(err)
	}
	policies := make([]policyRules, len(stubs))
	calls, ctx := panics.NewGroupWithContext(ctx, callerConnections)
	for i, stub := range stubs {
		calls.Go(func() error {
			var policy struct{ RulesJSON *policyRules }
			_, err := l.client.Raw().Query("/v1/acl/policy/"+url.PathEscape(stub.Name), &policy, l.options(ctx))
			if err != nil {
				return fmt.Errorf("reading the ACL policy %q: %w", stub.Name, err)
			}
			if policy.RulesJSON == nil {
				return fmt.Errorf("the ACL policy %q came without its rules", stub.Name)
			}
			policies[i] = *policy.RulesJSON
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		return ACL{}, err
	}
	return newACL(policies), nil
}

func explainRejection(err error) error {
	switch status := statusOf(err); {
	case errorContains(err, textACLsOff):
		return ErrACLsOff
	case errorContains(err, textExpired):
		return ErrExpiredToken
	case status == http.StatusForbidden, status == http.StatusNotFound:
		return ErrUnknownToken
	}
	return err
}
