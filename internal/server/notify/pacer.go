package notify

import (
	"errors"
	"time"

	"golang.org/x/time/rate"
)

const (
	// burst is how many messages can follow each other at once. The last half is kept for troubles, so scales cannot delay those.
	burst = 10

	firstRetry = 5 * time.Second
	// longestRetry is for a server that is down or busy.
	longestRetry = time.Minute
	// longestRefusedRetry is for one that will go on refusing until a person acts. Discord bans a client that keeps calling a deleted webhook.
	longestRefusedRetry = time.Hour
	// longestRetryAfter bounds the wait that a server can ask for.
	longestRetryAfter = 24 * time.Hour
)

// pacer keeps a receiver's messages and retries within its service's limits.
type pacer struct {
	// credentials are those of the endpoint that the other fields are about.
	credentials [2]string
	limiter     *rate.Limiter
	backoff     time.Duration
	retryAt     time.Time
}

// follow starts afresh when the URL or the token has changed, so that a mended one is tried at once.
func (p *pacer) follow(to endpoint) {
	if credentials := [2]string{to.url.String(), to.token}; credentials != p.credentials {
		*p = pacer{credentials: credentials, limiter: rate.NewLimiter(rate.Every(to.interval()), burst)}
	}
}

func (p *pacer) allows(hasTrouble bool, now time.Time) bool {
	needed := 1.0
	if !hasTrouble {
		needed += burst / 2
	}
	return !now.Before(p.retryAt) && p.limiter.TokensAt(now) >= needed
}

func (p *pacer) succeeded(now time.Time) {
	p.limiter.AllowN(now, 1)
	p.backoff = 0
}

func (p *pacer) failed(err error, now time.Time) {
	longest := longestRetry
	var asked time.Duration
	if refused, ok := errors.AsType[*refusal](err); ok {
		asked = refused.retryAfter
		if !refused.isTemporary() {
			longest = longestRefusedRetry
		}
	}
	p.backoff = min(max(2*p.backoff, firstRetry), longest)
	p.retryAt = now.Add(max(p.backoff, asked))
}
