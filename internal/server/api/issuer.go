package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// verdictTTL is how long a token that was revoked, or lost a right, may still work.
	verdictTTL  = 10 * time.Second
	maxVerdicts = 1000
	// verifyTimeout is shorter than the dashboard waits, so that the page can show the cause.
	verifyTimeout = 5 * time.Second
)

// Issuer is a backend whose tokens the agent accepts beside its own. Such a token has rights only over that backend's targets.
type Issuer interface {
	// Title is the backend's name for people, and Kind is that of its targets.
	Title() string
	Kind() string
	// TokenHeader is the header in which the backend's own clients send a token.
	TokenHeader() string
	// Verify returns a [RejectedError] for a token that proves nothing. Any other error means that the backend could not tell.
	Verify(ctx context.Context, token string) (Credential, error)
}

// Credential is a token that its issuer has vouched for.
type Credential struct {
	// ID tells the token from all others, and Description names it for people. Neither is secret.
	ID, Description string
	// Expires is zero for a token with no end.
	Expires time.Time
	Rights
}

// Rights are what a token may do. Each error names the right that is missing. An empty namespace means the backend's default one.
type Rights interface {
	CheckRead(namespace string) error
	CheckScale(namespace string) error
}

// RejectedError says why an issuer does not accept a token. Why is empty if the token does not even have the form of its tokens.
type RejectedError struct{ Why string }

func (e RejectedError) Error() string { return e.Why }

// cachingIssuer keeps each verdict for a short time, since an open dashboard makes several requests a second.
type cachingIssuer struct {
	Issuer
	calls singleflight.Group

	mu sync.Mutex
	// verdicts are by the token's digest, so that no token stays in memory.
	verdicts map[string]verdict
}

type verdict struct {
	credential Credential
	rejection  error
	expires    time.Time
}

func (v verdict) hasExpired() bool { return !time.Now().Before(v.expires) }

// Verify never falls back on an expired verdict, so a backend that is down lets nobody in.
func (c *cachingIssuer) Verify(ctx context.Context, token string) (Credential, error) {
	digest := sha256.Sum256([]byte(token))
	key := string(digest[:])
	result, err, _ := c.calls.Do(key, func() (any, error) {
		if known := c.lookUp(key); !known.hasExpired() {
			return known.credential, known.rejection
		}
		// Other requests may be waiting for this call, so it outlasts the one that began it.
		return c.ask(context.WithoutCancel(ctx), key, token)
	})
	credential, _ := result.(Credential)
	return credential, err
}

func (c *cachingIssuer) ask(ctx context.Context, key, token string) (Credential, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	expires := time.Now().Add(verdictTTL)
	credential, err := c.Issuer.Verify(ctx, token)
	if _, isRejected := errors.AsType[RejectedError](err); err != nil && !isRejected {
		return Credential{}, err
	}
	if !credential.Expires.IsZero() && credential.Expires.Before(expires) {
		expires = credential.Expires
	}
	c.keep(key, verdict{credential, err, expires})
	return credential, err
}

func (c *cachingIssuer) lookUp(key string) verdict {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.verdicts[key]
}

// keep lets rejections fill only half of the cache, so that wrong tokens cannot crowd out the right ones.
func (c *cachingIssuer) keep(key string, v verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdicts == nil {
		c.verdicts = map[string]verdict{}
	}
	maps.DeleteFunc(c.verdicts, func(_ string, old verdict) bool { return old.hasExpired() })
	room := maxVerdicts
	if v.rejection != nil {
		room /= 2
	}
	if len(c.verdicts) < room {
		c.verdicts[key] = v
	}
}
