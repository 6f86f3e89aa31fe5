package docker

import (
	"fmt"
	"time"

	"hpad/internal/text"
)

const (
	firstRetryDelay   = 10 * time.Second
	longestRetryDelay = 5 * time.Minute
)

// Retry spaces out starts that keep failing, as the kubelet does: 10 s, 20 s and so on, up to 5 minutes.
// R tells one release from another.
type Retry[R comparable] struct {
	release R
	delay   time.Duration
	due     time.Time
	cause   error
}

// Failed postpones the next try. The delay starts over for another release, or once nothing has failed for 10 minutes.
func (r *Retry[R]) Failed(of R, cause error) {
	if of != r.release || time.Since(r.due) > 2*longestRetryDelay {
		r.delay = 0
	}
	delay := min(max(2*r.delay, firstRetryDelay), longestRetryDelay)
	*r = Retry[R]{release: of, delay: delay, due: time.Now().Add(delay), cause: cause}
}

// Wait says why no replica of the release may be started yet, and is "" if one may.
func (r *Retry[R]) Wait(of R) string {
	if of != r.release || !time.Now().Before(r.due) {
		return ""
	}
	return fmt.Sprintf("%v; the next try is at %s", r.cause, text.TimeOfDay(r.due))
}
